import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from swarmrun.models.call_errors import of_malformed
from swarmrun.models.prepared_post import Response
from swarmrun.models.rate_limit_headers import LONGEST_WAIT, advertised_rates, retry_after
from swarmrun.models.replies import without_reasoning

NOW = 1_800_000_000  # Fri, 15 Jan 2027 08:00:00 GMT


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"Retry-After": "7"}, "", 7),
        ({"Retry-After": "0.5"}, "", 0.5),
        ({"Retry-After": "7", "retry-after-ms": "6500"}, "", 6.5),
        ({"x-ms-retry-after-ms": "250"}, "", 0.25),
        ({"Retry-After": "Fri, 15 Jan 2027 08:00:07 GMT"}, "", 7),
        ({"Retry-After": "Friday, 15-Jan-27 08:00:07 GMT"}, "", 7),
        ({"Retry-After": "Fri Jan 15 08:00:07 2027"}, "", 7),
        ({"Retry-After": "Fri, 15 Jan 2027 09:00:07 GMT", "Date": "Fri, 15 Jan 2027 09:00:00 GMT"}, "", 7),
        ({"Retry-After": str(NOW + 7)}, "", 7),
        ({"Retry-After": "999999"}, "", LONGEST_WAIT),
        ({}, "Please try again in 1m7.5s.", 67.5),
        ({}, "Please retry after 7 seconds.", 7),
        ({}, '{"retryDelay": "7s"}', 7),
        ({"Retry-After": "nan"}, "", None),
    ],
)
def test_each_form_of_retry_after(headers, body, wait):
    assert retry_after(CIMultiDict(headers), body, NOW) == wait


@given(st.text() | st.from_regex(r"[-0-9.einfmsh: TZ+]{1,24}", fullmatch=True))
def test_any_retry_after_is_a_bounded_wait_or_none(text):
    assert 0 <= (retry_after({"retry-after": text}, f"retry in {text}", NOW) or 0) <= LONGEST_WAIT


@pytest.mark.parametrize(
    ("pattern", "remaining", "reset", "rates"),
    [
        ("x-ratelimit-{}-requests", 30, "57s", {"calls": 10}),
        ("x-ratelimit-{}-tokens", 0, "1m0s", {"tokens": 10}),
        ("anthropic-ratelimit-requests-{}", 0, "2027-01-15T08:01:00Z", {"calls": 10}),
        ("x-ratelimit-{}", 0, f"{NOW + 60}000", {"calls": 10}),
        ("x-ratelimit-{}-requests", 599, "100ms", {}),
        ("x-ratelimit-{}-requests", -1, "0s", {}),
    ],
)
def test_headers_give_a_rate_once_the_allowance_runs_low(pattern, remaining, reset, rates):
    parts = {"limit": 600, "remaining": remaining, "reset": reset}
    assert advertised_rates({pattern.format(part): str(each) for part, each in parts.items()}, NOW) == rates


def test_an_error_inside_a_200_means_what_its_code_does():
    response = Response(200, {}, b'{"error": {"message": "busy", "code": 429}}')
    setback = of_malformed(response, ValueError(), NOW)
    assert (setback.reason, setback.maybe_billed) == ("RateLimited", False)


@pytest.mark.parametrize("reasoning", ["Hm.\n</think>\n\n", "<think>a</think> <think>b</think>", ""])
def test_reasoning_is_dropped_and_a_mention_of_its_tag_is_not(reasoning):
    assert without_reasoning(reasoning + "It ends in </think> here.") == "It ends in </think> here."

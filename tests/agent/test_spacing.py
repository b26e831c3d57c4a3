"""How long an agent holds results back, to send Redis more of them at once."""

from hypothesis import given
from hypothesis import strategies as st

from swarmrun_agent.agent.spacing import BUSY_FROM_ATTEMPTS, interval

latencies = st.floats(0, 3600)


@given(latencies)
def test_an_agent_with_nothing_in_flight_does_not_wait(latency):
    assert interval(0, latency) == 0


@given(st.integers(1, BUSY_FROM_ATTEMPTS - 1), latencies)
def test_a_few_calls_wait_a_small_share_of_their_time_at_most(attempts, latency):
    assert interval(attempts, latency) <= 0.03 * latency


@given(st.integers(BUSY_FROM_ATTEMPTS, 4096), latencies)
def test_a_busy_agent_waits_and_still_meets_the_others_every_50_ms(attempts, latency):
    assert 0.05 / interval(attempts, latency) in (1, 2, 4)

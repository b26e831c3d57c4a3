"""What it means when a call brings no reply, and who is to blame."""

import re
from enum import Enum, auto
from typing import NamedTuple

import aiohttp

from swarmrun.models.auth.shared.credential import NoCredential
from swarmrun.models.prepared_post import Response
from swarmrun.models.rate_limit_headers import retry_after

RATE_LIMITED, OVERLOADED = "RateLimited", "ServerOverloaded"
NO_CREDENTIAL = "NoCredential"


class Blame(Enum):
    """Whose fault an error is, which decides what is done about it."""

    SERVER = auto()
    """The server is down. Calls wait for it, and no attempt is counted."""
    TRANSIENT = auto()
    """The server is busy or failing, which passes, unless it does so for this request alone."""
    TASK = auto()
    """This request will never be served."""
    RUN = auto()
    """No request will be served."""
    UNKNOWN = auto()
    """The server is failing, or this request makes it fail."""


class CallError(NamedTuple):
    """Why a call brought no reply."""

    blame: Blame
    reason: str
    message: str
    maybe_billed: bool = False
    retry_after: float | None = None
    refusal: bool = False
    """The server read the request and said no, so sending it again is pointless."""
    sent_at: float = 0


# A call gets this error if its model was paused while the call waited for its reservation.
NOT_SENT = CallError(Blame.SERVER, RATE_LIMITED, "its server asked the swarm to wait")


def _matches(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_NO_QUOTA = _matches(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|specified API usage limits"
)
_TOO_LONG = _matches(
    r"context.(length|window|size)|(prompt|input|string).{0,20}too.long|maximum model length"
    r"|request too large"
)
# llama.cpp says this to every call under way when together they fill the memory that they share.
_SHARED_CONTEXT_FULL = _matches(r"context size has been exceeded")
_OUTPUT_LIMIT = _matches(r"(max|min|budget)_\w*tokens")
_FILTERED = _matches(r"content.(filter|policy|management)|invalid_prompt")
_NO_MODEL = _matches(r"model_not_found|(invalid|unknown) model|model.{0,80}(does not exist|not found)")
_BAD_KEY = _matches(r"api.key.{0,10}(not valid|invalid)|(invalid|incorrect).{0,3}api.key")
_ERROR_IN_BODY = _matches(r'"error":[\s\S]*?"code":\s*"?([45]\d\d)\b')
_MAX_ERROR_BYTES = 2000


def of_response(response: Response, now: float) -> CallError:
    status = response.status
    text = " ".join(response.body[:_MAX_ERROR_BYTES].decode(errors="replace").split())
    message = f"HTTP {status}: {text}"
    wait = retry_after(response.headers, text, now)
    # OpenRouter answers 402 while the worst cases of the calls in flight take up the account's credit.
    if status == 402 and "retry-after" in response.headers:
        return CallError(Blame.TRANSIENT, RATE_LIMITED, message, retry_after=wait)
    if status == 500 and _SHARED_CONTEXT_FULL.search(text):
        return CallError(Blame.TRANSIENT, OVERLOADED, message)
    if status == 402 or (status in (400, 403, 429) and _NO_QUOTA.search(text)):
        return CallError(Blame.RUN, "QuotaExhausted", message)
    if status == 413 or (status in (400, 422, 429, 500) and _TOO_LONG.search(text)):
        return CallError(Blame.TASK, "PromptTooLong", message, refusal=True)
    if status in (400, 403) and _FILTERED.search(text):
        return CallError(Blame.TASK, "Filtered", message, refusal=True)
    if status in (401, 407) or (status == 400 and _BAD_KEY.search(text)):
        return CallError(Blame.RUN, "Unauthorized", message)
    if status == 404 or (status == 400 and _NO_MODEL.search(text)):
        return CallError(Blame.RUN, "ModelNotFound", f"{message} (check the model's name and baseURL)")
    if status in (429, 502, 503, 529):
        reason = RATE_LIMITED if status == 429 else "ModelUnavailable"
        # A gateway answers 502 when it has lost the model's reply, too.
        return CallError(Blame.TRANSIENT, reason, message, maybe_billed=status == 502, retry_after=wait)
    if status >= 500 or status in (408, 409):
        return CallError(Blame.UNKNOWN, "ServerError", message, maybe_billed=status not in (409, 501))
    if status == 403:  # Either the key lacks access, or a firewall blocks this one text.
        return CallError(Blame.UNKNOWN, "Unauthorized", message, refusal=True)
    if status < 400 or status == 405:
        return CallError(Blame.RUN, "WrongAddress", f"{message} (check baseURL)")
    return CallError(Blame.UNKNOWN, "Rejected", message, refusal=True)


def of_malformed(response: Response, error: Exception, now: float) -> CallError:
    """Some gateways answer 200 at once, and put the status of a later error in the body."""
    start = response.body[:_MAX_ERROR_BYTES].decode(errors="replace")
    if status := _ERROR_IN_BODY.search(start):
        return of_response(response._replace(status=int(status[1])), now)
    return CallError(Blame.UNKNOWN, "MalformedReply", f"{error}: {start}", maybe_billed=True)


def of_error(error: aiohttp.ClientError) -> CallError:
    if isinstance(error, aiohttp.ClientSSLError):
        return CallError(Blame.RUN, "Untrusted", f"{error} (for a private certificate, set caBundle)")
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its text would show the proxy's password.
        blame = Blame.RUN if error.status < 500 else Blame.SERVER
        return CallError(blame, "ProxyRefused", f"the proxy answered HTTP {error.status}")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return CallError(Blame.SERVER, "ModelUnavailable", str(error))
    return CallError(Blame.TRANSIENT, "ConnectionLost", str(error) or type(error).__name__, maybe_billed=True)


def of_no_credential(error: NoCredential) -> CallError:
    """A source of tokens that has worked in this run may be down for a moment, so calls wait for it."""
    return CallError(Blame.SERVER if error.had_one else Blame.RUN, NO_CREDENTIAL, str(error))


def is_about_the_limit(error: CallError) -> bool:
    """Whether the server refused the output limit, which some want above their budget for thinking."""
    return error.blame is Blame.UNKNOWN and error.refusal and bool(_OUTPUT_LIMIT.search(error.message))

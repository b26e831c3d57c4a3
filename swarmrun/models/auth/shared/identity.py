"""Keeps a cloud's credential fresh without holding up the event loop."""

import asyncio
import threading
import time
from collections import deque
from concurrent.futures import Future

from swarmrun.common.extras import require
from swarmrun.common.plugins import CLOUD_AUTHS
from swarmrun.models.auth.shared.credential import CloudAuth, Credential, NoCredential

_RETRY_SECONDS = 1.0
# A credential is not used to its very end, since the request takes time to arrive and clocks differ.
_USABLE_SHARE = 0.9
_SECRETS_KEPT = 16


def require_library(cloud: str) -> None:
    require(CLOUD_AUTHS[cloud].library, "auth", f"auth: {cloud}")


class CloudIdentity:
    """Fetches a new credential halfway through the life of the last one, which calls use meanwhile."""

    def __init__(self, cloud: str) -> None:
        require_library(cloud)
        self._cloud = cloud
        self._auth: CloudAuth = CLOUD_AUTHS[cloud]
        self._credential: Credential | None = None
        self._renew_at = self._expires_at = 0.0
        self._fetching: asyncio.Task[None] | None = None
        self._failure = ""
        self.secrets: deque[str] = deque(maxlen=_SECRETS_KEPT)
        """The secrets of the latest credentials, which a server's error may quote."""

    async def credential(self) -> Credential:
        """Waits only if the last credential has expired. Raises NoCredential if no new one comes."""
        now = time.monotonic()
        if now >= self._renew_at and not self._fetching:
            self._fetching = asyncio.create_task(self._fetch())
        if now >= self._expires_at and self._fetching:
            await asyncio.shield(self._fetching)
        if not self._credential or now >= self._expires_at:
            message = f"auth: {self._cloud} gave no credential. {self._auth.advice} {self._failure}"
            raise NoCredential(message, had_one=self._credential is not None)
        return self._credential

    def discard(self, refused: Credential) -> None:
        """Makes the next call fetch a new credential, unless this one has been replaced already."""
        if refused is self._credential:
            self._renew_at = self._expires_at = 0

    def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()

    async def _fetch(self) -> None:
        fetched: Future[Credential] = Future()
        fetched.set_running_or_notify_cancel()
        # An executor's thread would hold up the process's exit for as long as the library waits.
        threading.Thread(target=self._fetch_into, args=(fetched,), daemon=True).start()
        try:
            self._credential = credential = await asyncio.wrap_future(fetched)
        except Exception as error:  # The libraries raise errors that have no common base class.
            self._failure = f"Its library says: {' '.join(str(error).split())}"
            self._renew_at = time.monotonic() + _RETRY_SECONDS
        else:
            now, life = time.monotonic(), credential.seconds_left
            self._renew_at, self._expires_at = now + life / 2, now + life * _USABLE_SHARE
            self._failure = "The last one had expired when it arrived, so check this machine's clock."
            self.secrets.extend(credential.secrets)
        finally:
            self._fetching = None

    def _fetch_into(self, fetched: Future[Credential]) -> None:
        try:
            fetched.set_result(self._auth.fetch())
        except Exception as error:
            fetched.set_exception(error)

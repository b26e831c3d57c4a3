"""What workers fetch through. It loads nothing until the first fetch."""

from typing import TYPE_CHECKING

from swarmrun.blackboard import Blackboard
from swarmrun.errors import SwarmError
from swarmrun.extras import require
from swarmrun.spec import Worker
from swarmrun.spec.fetching import Fetch, Page
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.failures import RunFailed

if TYPE_CHECKING:
    from swarmrun_agent.fetching.fetcher import Fetcher


class Pages:
    def __init__(self, board: Blackboard) -> None:
        self._board = board
        self._fetchers: dict[str, Fetcher] = {}

    async def fetch(self, worker: Worker, claim: Claim, address: object) -> Page:
        if worker.name not in self._fetchers:
            self._fetchers[worker.name] = self._fetcher(worker.fetch or Fetch())
        claim.page = await self._fetchers[worker.name].fetch(claim, address)
        return claim.page

    async def close(self) -> None:
        for fetcher in self._fetchers.values():
            await fetcher.close()

    def _fetcher(self, settings: Fetch) -> "Fetcher":
        try:
            for module in ("protego", "trafilatura"):
                require(module, "web", "Fetching pages")
        except SwarmError as error:
            raise RunFailed("InvalidManifest", str(error)) from None
        from swarmrun_agent.fetching.fetcher import Fetcher

        return Fetcher(settings, self._board)

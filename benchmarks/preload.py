"""A crawl of a slow site, with and without `predict` and `preload`."""

from datetime import datetime

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings
from benchmarks.harness.measuring import scratch
from benchmarks.harness.swarm import classifying, results, run_swarm
from tests.support.model_server import ModelServer
from tests.support.slow_site import crawl_of, reader, slow_site

PAGES, SITE_SECONDS, MODEL_SECONDS = 80, 0.5, 0.1


def run(options: Options) -> Findings:
    pages = options.sized(PAGES)
    for readers, helped in ((2, False), (2, True), (6, False)):
        model = ModelServer(reader, MODEL_SECONDS)
        with scratch() as folder, slow_site(pages, SITE_SECONDS) as (site, requests), model:
            spec = crawl_of(site, *classifying(model)["models"]) | {
                "synthesis": None,
                "spawning": {"maxDepth": 1},
            }
            del spec["workers"][3 if helped else 1 :]
            spec["workers"][0] |= {
                "concurrency": readers,
                "spawn": [{"each": "page.links", "idField": "url"}],
            }
            cost = run_swarm(folder, spec)
            read = (each["completedAt"] for each in results(folder) if each["taskType"] == "read")
            times = sorted(map(datetime.fromisoformat, read))
        assert len(times) == pages
        yield {
            "Readers": f"{readers}, with `predict` and `preload`" if helped else readers,
            "Pages": pages,
            "In all, s": cost.wall,
            "From the first page to the last, s": (times[-1] - times[0]).total_seconds(),
            "Requests": requests.total(),
        }

"""What each swarm behaviour costs, at a usual size and at ten times that, on two agents.

The tasks do nothing, so that the behaviour is all that there is to see. Reviews and syntheses call the mock.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings
from benchmarks.harness.growth import growth
from benchmarks.harness.measuring import Cost, scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.rows import Row, check, review, sentiment, write_rows
from benchmarks.harness.swarm import BY_AREA, classifying, handling, results, run_swarm, summary

AGENTS = {"agents": {"min": 2, "max": 2}}
TASKS_AN_AREA, CHILDREN = 3, 10
REPORT = "The kettles boil."
REFEREE = {"referee": {"instructions": "The result must be the id."}}
SYNTHESIS = {"instructions": "Summarise.", "fields": ["text"]}


def answer(request: str) -> str:
    """The referee finds one result in twenty wrong."""
    if "You review" not in request:
        return REPORT
    return json.dumps({"feedback": "Look again.", "score": int(zlib.crc32(request.encode()) % 20 > 0)})


def in_area(number: int) -> Row:
    return review(number) | {"area": f"a{number // TASKS_AN_AREA}"}


def judged(folder: Path, settings: Mapping[str, Any]) -> Cost:
    with MockModel(answer=answer) as model:
        return run_swarm(folder, classifying(model) | handling("empty") | AGENTS | settings)


def tasks(settings: Mapping[str, Any], shows: Callable[[Row], object], count: int) -> Cost:
    """`shows` says whether the final status shows the behaviour at work."""
    with scratch() as folder:
        write_rows(folder, count, in_area)
        cost = judged(folder, BY_AREA | settings)
        check(results(folder), count, lambda row: row["id"], in_area)
        assert count < 100 or shows(summary(folder)), summary(folder)
        return cost


def areas(count: int) -> Cost:
    with scratch() as folder:
        write_rows(folder, count * TASKS_AN_AREA, in_area)
        cost = run_swarm(folder, handling("heated", heat="result") | BY_AREA | AGENTS)
        check(
            results(folder), count * TASKS_AN_AREA, lambda row: sentiment(row["text"]) == "negative", in_area
        )
        assert all(each["stigmergy"]["heat"] == each["result"] for each in results(folder))
        return cost


def parents(swarm: Mapping[str, Any] | None, count: int) -> Cost:
    # In a child swarm an id need only be unique within its family.
    (parent,) = handling("branch", spawn=[{"worker": "empty", "idField": "part" if swarm else "id"}])[
        "workers"
    ]
    (child,) = handling("empty", swarm=swarm and swarm["name"])["workers"]
    spec = {"workers": [parent, child], "swarms": [swarm] if swarm else [], "spawning": {"maxTasks": 10**7}}
    with scratch() as folder:
        write_rows(folder, count)
        cost = judged(folder, spec)
        records = list(results(folder))
    children = sorted(each["result"] for each in records if "parent" in each)
    assert children == sorted(f"r{number}/{nth}" for number in range(count) for nth in range(CHILDREN))
    reports = [each["childSwarms"][swarm["name"]] for each in records if "childSwarms" in each]
    assert reports == [{"tasks": CHILDREN, "complete": CHILDREN, "synthesis": REPORT}] * (
        count if swarm else 0
    )
    return cost


def crowned(status: Row) -> object:
    return status["swarm"]["queen"]


def reviewed(status: Row) -> object:
    return status["swarm"]["reviewed"]


# By name: the usual size, what it counts, and a checked run of a size.
BEHAVIOURS: dict[str, tuple[int, str, Callable[[int], Cost]]] = {
    "mesh": (10_000, "tasks", partial(tasks, {}, lambda status: "swarm" not in status)),
    "hierarchical": (10_000, "tasks", partial(tasks, {"topology": "hierarchical"}, crowned)),
    "hierarchical-mesh": (10_000, "tasks", partial(tasks, {"topology": "hierarchical-mesh"}, crowned)),
    "adaptive, with a referee": (5000, "tasks", partial(tasks, REFEREE | {"topology": "adaptive"}, reviewed)),
    "stigmergy": (10_000, f"areas of {TASKS_AN_AREA} tasks", areas),
    "spawning": (1000, f"parents of {CHILDREN} tasks", partial(parents, None)),
    "child swarms": (
        300,
        f"syntheses of {CHILDREN} tasks",
        partial(parents, {"name": "children", "synthesis": SYNTHESIS}),
    ),
    "referee": (5000, "tasks", partial(tasks, REFEREE, reviewed)),
    "synthesis": (
        10_000,
        "tasks",
        partial(tasks, {"synthesis": SYNTHESIS}, lambda status: REPORT in status["synthesis"]["text"]),
    ),
}


def run(options: Options) -> Findings:
    for name in options.chosen(BEHAVIOURS):
        usual, unit, trial = BEHAVIOURS[name]
        line = growth(trial, options.sized(usual))
        yield {"Behaviour": name} | line | {"Size": f"{line['Size']:,} {unit}"}

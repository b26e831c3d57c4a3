"""Runs benchmarks, checks their outputs, and writes their figures into the docs."""

import argparse
import compileall
import time
from importlib import import_module
from types import ModuleType

from benchmarks.harness import ROOT, Options, peers
from benchmarks.harness.figures import Figures, load, save, table
from benchmarks.harness.isolation import is_isolated, start_again_isolated

USUAL = [
    "model-calls",
    "empty-tasks",
    "busy-server",
    "slow-model",
    "documents",
    "many-agents",
    "small-jobs",
    "dispatch",
    "bill",
]
# These take minutes each, and run only when named.
LONG = [
    "python-map",
    "ten-million",
    "images",
    "swarming",
    "stigmergy",
    "consensus",
    "consensus-schedules",
    "rate-control",
    "preload",
    "telemetry",
    "tool-loops",
    "updates",
    "pipelines",
    "long-pipeline",
    "resolve",
    "cascades",
]


def scenario(name: str) -> ModuleType:
    """It has `run(options)`, which yields findings, and may have `PEERS` to install."""
    return import_module(f"benchmarks.{name.replace('-', '_')}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    listed = f"by default {', '.join(USUAL)}; also {', '.join(LONG)}"
    parser.add_argument("scenarios", nargs="*", default=USUAL, help=listed)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size, for a trial")
    parser.add_argument("--no-peers", action="store_true", help="a trial of SwarmRun alone")
    parser.add_argument("--only", default="", metavar="REGEX", help="a trial of some of a scenario's cases")
    parser.add_argument("--save", action="store_true", help="keep a trial's figures, as a full run's are")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - {*USUAL, *LONG}:
        parser.error(f"there is no scenario {', '.join(unknown)}; {listed}")
    return arguments


def prepare(names: list[str], options: Options) -> None:
    """What needs the network, and what would otherwise count as start-up."""
    for name in names if options.peers else ():
        for peer in getattr(scenario(name), "PEERS", ()):
            peers.install(peer)
    for package in ("swarmrun", "agent_image"):
        compileall.compile_dir(ROOT / package, quiet=1)


def take(name: str, options: Options) -> Figures:
    print(f"\n## {name}\n", flush=True)
    figures, started = Figures(options.scale), time.monotonic()
    for finding in scenario(name).run(options):
        figures.add(finding)
    for lines in filter(None, (figures.lines, [target.cells() for target in figures.targets])):
        print(table(lines), end="\n\n")
    print(f"It took {time.monotonic() - started:.0f} s.", flush=True)
    return figures


def main() -> None:
    arguments = parse()
    options = Options(arguments.scale, not arguments.no_peers, arguments.only)
    if not is_isolated():
        prepare(arguments.scenarios, options)
        start_again_isolated()
    for name in arguments.scenarios:
        figures = take(name, options)
        if arguments.save or options == Options():
            from benchmarks.harness.pages import write_pages  # It loads matplotlib.

            save(name, figures)
            write_pages(load([*USUAL, *LONG]))


if __name__ == "__main__":
    main()

"""Where things are in an output."""

from pathlib import Path

FORMAT_VERSION = 1

RESULTS, FAILED, UNFINISHED = "results", "failed", "unfinished"
SUMMARY = "summary.json"
SYNTHESIS = "synthesis.md"
AUDIT = "audit"
COMMITS = "audit/commits"
SEGMENTS = "audit/segments"
# What a local run's handlers and processes printed, if anything.
LOG = "swarmrun.log"
# A local run's Redis data, scratch files and lock.
WORK = ".work"


def is_output(folder: Path) -> bool:
    return (folder / COMMITS).is_dir()

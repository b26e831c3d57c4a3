"""Streams the manifest's inputs as tasks."""

from swarmrun.inputs.task import InputTask
from swarmrun.inputs.tasks import read_tasks

__all__ = ["InputTask", "read_tasks"]

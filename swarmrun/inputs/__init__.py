"""Streams the manifest's inputs as tasks."""

from swarmrun.inputs.tasks import InputTask, read_tasks

__all__ = ["InputTask", "read_tasks"]

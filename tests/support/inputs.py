"""Reads an input as a run would."""

import json

from swarmrun.inputs import read_tasks
from swarmrun.spec import Spec


def read(folder, **spec):
    return list(
        read_tasks(Spec.model_validate({"workers": [{"name": "w", "handler": "a:b"}]} | spec), folder)
    )


def tasks(folder, uri, **options):
    return read(folder, inputs=[{"uri": uri, **options}])


def shown(found):
    return [task.problem or json.loads(task.payload) for task in found]


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def payloads(folder, name, content, **options):
    """Each task's payload, or its problem."""
    save(folder, {name: content})
    return shown(tasks(folder, name, **options))

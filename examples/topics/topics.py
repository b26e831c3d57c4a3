"""The handler: gives each document its vector, and the topic nearest to it."""

from typing import Any

import numpy as np
from embedding import embed

TOPICS = {
    "networking": "Internet protocols, sockets, HTTP clients and servers, URLs",
    "email": "Email messages, MIME headers and mailboxes",
    "files": "Files, paths, directories, archives and compression",
    "text": "Strings, regular expressions, Unicode, codecs and text formatting",
    "markup": "Parsing XML, HTML, JSON and configuration formats",
    "numbers": "Mathematics, numbers, arithmetic, statistics and random values",
    "concurrency": "Threads, processes, queues and asynchronous event loops",
    "testing": "Unit tests, debugging, profiling and logging",
    "packaging": "Importing modules, building and installing packages",
    "interfaces": "Graphical user interfaces, windows, widgets and terminals",
    "language": "Syntax trees, tokens, bytecode and the inspection of source code",
}
_VECTORS = np.stack([embed(description) for description in TOPICS.values()])


def index(task: Any, ctx: Any) -> dict[str, Any]:
    vector = embed(task.payload["text"])
    similarities = _VECTORS @ vector
    return {
        "topic": list(TOPICS)[similarities.argmax()],
        "similarity": round(float(similarities.max()), 3),
        "vector": vector.astype(float).round(4),
    }

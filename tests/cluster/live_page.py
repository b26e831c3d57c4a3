"""Asks `swarmrun ui` what its page would ask."""

import json
import subprocess
from contextlib import contextmanager

from tests.cluster.hosts import call


@contextmanager
def live_page(namespace, command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            origin, token = ui.stdout.readline().strip().split("/#")
            curl = [*namespace.cluster.prefix, "curl", "-sS", "--max-time", "120"]
            curl += ["-H", f"Authorization: Bearer {token}", "-H", f"Origin: {origin}"]

            def ask(path, body=None):
                sent = ["-H", "Content-Type: application/json", "--data", json.dumps(body)] if body else []
                return json.loads(call(*curl, *sent, f"{origin}/{path}"))

            yield ask
        finally:
            ui.terminate()

"""A real Prometheus, scraping ports of this machine."""

import json
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.ports import free_port
from tests.support.programs import program


def fetch(port, path, headers=()):
    request = Request(f"http://127.0.0.1:{port}{path}", headers=dict(headers))
    with build_opener(ProxyHandler({})).open(request, timeout=10) as response:
        return response.read().decode()


class Prometheus:
    def __init__(self, folder, ports):
        self._folder, self._port = folder, free_port()
        job = {
            "job_name": "swarmrun",
            "static_configs": [{"targets": [f"127.0.0.1:{each}" for each in ports]}],
        }
        (folder / "prometheus.yml").write_text(
            json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]})
        )

    def __enter__(self):
        options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"
        self._process = subprocess.Popen(
            [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self._port}"],
            cwd=self._folder,
        )
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def ask(self, what, **arguments):
        return json.loads(fetch(self._port, f"/api/v1/{what}?{urlencode(arguments)}"))["data"]

    def last(self, selector):
        """The sum of the last values of these series, or None."""
        try:
            found = self.ask("query", query=f"sum(last_over_time({selector}[5m]))")["result"]
        except OSError:  # It is still starting.
            return None
        return float(found[0]["value"][1]) if found else None

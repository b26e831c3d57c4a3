"""A site on the loopback address whose front page links to all others, and a crawl of it."""

import json
import re
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.serving import serving

EXAMPLE = Path(__file__).parents[2] / "examples/web-research/swarmrun.yaml"


@contextmanager
def slow_site(pages, latency):
    """Gives its address, and the count of requests by path. Only even pages have a fact."""
    requests = Counter()

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            requests[self.path] += 1
            if not (number := self.path[1:]).isdecimal():
                return self.send_error(404)
            time.sleep(latency)
            links = range(1, pages) if number == "0" else [f"beyond-{number}"] * (int(number) % 2)
            text = "Nothing of note is here." if int(number) % 2 else f"Colony {number} follows trails."
            anchors = "".join(f'<a href="/{each}">more</a>' for each in links)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(
                f"<html><body><article><p>{text}</p></article><nav>{anchors}</nav></body></html>".encode()
            )
            return None

        def log_message(self, *_):
            pass

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Pages)) as host:
        yield f"http://{host}", requests


def crawl_of(site, tier):
    """The example's spec, aimed at this site and model."""
    spec = YAML(typ="safe").load(EXAMPLE)["spec"] | {"models": [tier], "agents": {"max": 1}}
    spec["inputs"][0]["items"] = [{"url": f"{site}/0"}]
    spec["workers"][0]["fetch"] = {"delay": "1ms", "allowHosts": ["127.0.0.1"]}
    return spec


def reader(call):
    facts = [
        {"entity": match[1], "attribute": "follows", "value": "trails", "passage": match[0]}
        for match in re.finditer(r"(Colony \d+) follows trails\.", call.user)
    ]
    return json.dumps({"sentiment": "neutral", "entities": [], "facts": facts})

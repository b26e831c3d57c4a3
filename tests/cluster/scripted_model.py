"""Runs in a pod, beside tests/support/model_server.py.

A task with the word `limited` always gets a 429. A request with the field `latency` sets that, unbilled.
"""

import asyncio
import sys

from aiohttp import web
from model_server import ModelServer, error, sentiment


def script(call):
    if "latency" in call.body:
        server.latency = call.body["latency"]
        return web.json_response({})
    return error(429, "slow down") if "limited" in call.user else sentiment(call)


async def serve():
    await server.listen("0.0.0.0")
    await asyncio.sleep(3600)


server = ModelServer(script, latency=float(sys.argv[1]), port=8000, keep_calls=False)
asyncio.run(serve())

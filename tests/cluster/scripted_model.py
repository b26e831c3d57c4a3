"""Runs in a pod, beside tests/support/model_server.py. A task with the word `limited` always gets a 429."""

import asyncio
import sys

from model_server import ModelServer, error, sentiment


def script(call):
    return error(429, "slow down") if "limited" in call.user else sentiment(call)


async def serve():
    await ModelServer(script, latency=float(sys.argv[1]), port=8000, keep_calls=False).listen("0.0.0.0")
    await asyncio.sleep(3600)


asyncio.run(serve())

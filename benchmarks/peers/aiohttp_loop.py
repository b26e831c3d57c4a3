"""The limit for a client on aiohttp: no retries, no budget, no check of the answer."""

import asyncio
import sys

import aiohttp
import uvloop
from msgspec import json


async def main(job):
    url, headers = f"{job['url']}/chat/completions", {"Content-Type": "application/json"}
    system = {"role": "system", "content": job["instructions"]}
    request = {
        "model": "mock",
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "r", "schema": job["outputSchema"]},
        },
        "max_completion_tokens": job["maxOutputTokens"],
    }

    async def work():
        for row in map(json.decode, rows):
            body = json.encode(request | {"messages": [system, {"role": "user", "content": row["text"]}]})
            async with session.post(url, data=body) as response:
                result = json.decode(json.decode(await response.read())["choices"][0]["message"]["content"])
            output.write(json.encode({"payload": row, "result": result}) + b"\n")

    with open(job["input"], "rb") as rows, open(job["output"], "wb") as output:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
            await asyncio.gather(*(work() for _ in range(job["inFlight"])))


uvloop.run(main(json.decode(sys.argv[1])))

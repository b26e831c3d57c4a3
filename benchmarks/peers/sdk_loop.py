"""What one would write on the openai SDK, with its faster transport, and nothing else."""

import asyncio
import json
import sys

import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient


async def main(job):
    response_format = {
        "type": "json_schema",
        "json_schema": {"name": "result", "schema": job["outputSchema"]},
    }
    client = AsyncOpenAI(base_url=job["url"], api_key="none", http_client=DefaultAioHttpClient())

    async def work():
        for line in rows:
            row = json.loads(line)
            reply = await client.chat.completions.create(
                model="mock",
                messages=[
                    {"role": "system", "content": job["instructions"]},
                    {"role": "user", "content": row["text"]},
                ],
                response_format=response_format,
                max_completion_tokens=job["maxOutputTokens"],
            )
            result = json.loads(reply.choices[0].message.content)
            output.write(json.dumps({"payload": row, "result": result}) + "\n")

    with open(job["input"]) as rows, open(job["output"], "w") as output:
        async with client:
            await asyncio.gather(*(work() for _ in range(job["inFlight"])))


uvloop.run(main(json.loads(sys.argv[1])))

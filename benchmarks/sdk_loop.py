"""The peer: what one would write on the openai SDK, with its faster transport, and nothing else."""

import asyncio
import json
import sys

import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient


async def main(url: str, job_file: str, rows_file: str, output_file: str) -> None:
    with open(job_file) as file:
        job = json.load(file)
    response_format = {"type": "json_schema", "json_schema": {"name": "result", "schema": job["schema"]}}
    client = AsyncOpenAI(base_url=url, api_key="none", http_client=DefaultAioHttpClient())

    async def work() -> None:
        for line in rows:
            row = json.loads(line)
            reply = await client.chat.completions.create(
                model="scripted",
                messages=[
                    {"role": "system", "content": job["system"]},
                    {"role": "user", "content": row["text"]},
                ],
                response_format=response_format,
                max_completion_tokens=100,
            )
            result = json.loads(reply.choices[0].message.content)
            output.write(json.dumps({"payload": row, "result": result}) + "\n")

    with open(rows_file) as rows, open(output_file, "w") as output:
        async with client:
            await asyncio.gather(*(work() for _ in range(job["inFlight"])))


uvloop.run(main(*sys.argv[1:]))

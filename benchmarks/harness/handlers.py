"""The scenarios' handlers. This file is copied to beside each manifest."""

import asyncio
import re


async def empty(task, ctx):
    return task.payload["id"]


async def heated(task, ctx):
    return "faulty" in task.payload["text"]


async def search(task, ctx):
    await asyncio.sleep(0.02)  # In place of a model's latency.
    return bool(re.search(task.payload["pattern"], task.payload["text"]))


async def branch(task, ctx):
    for number in range(10):
        ctx.spawn({"id": f"{task.id}/{number}", "part": number}, worker="empty")
    return task.payload["id"]

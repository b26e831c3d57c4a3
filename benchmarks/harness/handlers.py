"""The scenarios' handlers. This file is copied to beside each manifest."""


async def empty(task, ctx):
    return task.payload["id"]


async def heated(task, ctx):
    return "faulty" in task.payload["text"]


async def branch(task, ctx):
    for number in range(10):
        ctx.spawn({"id": f"{task.id}/{number}", "part": number}, worker="empty")
    return task.payload["id"]

"""The scenarios' handlers. This file is copied to beside each manifest."""


async def empty(task, ctx):
    return task.payload["id"]

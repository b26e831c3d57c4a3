"""Celery: enqueue every row, then work them off in the pool that costs least, and store each result."""

import json
import sys

from celery import Celery
from celery.worker import state

rows_file, socket = sys.argv[1:]
app = Celery(broker=f"redis+socket://{socket}", backend=f"redis+socket://{socket}")
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=100, worker_enable_remote_control=False)
left = 0


@app.task(name="empty")
def empty(row):
    global left
    left -= 1
    if not left:
        state.should_stop = 0  # The exit code.
    return row["id"]


with open(rows_file) as rows, app.producer_or_acquire() as producer:
    for row in map(json.loads, rows):
        empty.apply_async([row], task_id=row["id"], producer=producer)
        left += 1
app.worker_main(["worker", "--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"])

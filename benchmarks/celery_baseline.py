"""The task for the comparison with Celery on Redis: one POST on a kept connection, with nothing recorded."""

import os
from functools import cache

from celery import Celery

from benchmarks.bare import sender

app = Celery(broker=os.environ["BENCHMARK_BROKER"])
app.conf.update(task_ignore_result=True, worker_prefetch_multiplier=32)
_sender = cache(sender)


@app.task(name="post")
def post(url, ca_file):
    _sender((url,), ca_file)()

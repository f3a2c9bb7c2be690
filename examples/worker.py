#!/usr/bin/env python3
"""A job worker on the stock redis-py. Usage: worker.py PORT NAME

Delays, order by customer, back-off, leases and dead letters all come from two lines of the server's config:

    stream-policy        jobs    due-field run_at
    stream-group-policy  jobs *  order-by customer redeliver-on-close 5s retry-after 2s max-deliveries 8

A producer adds jobs with plain XADD:

    redis-cli XADD jobs '*' customer acme run_at 90s task 'send the invoice'
"""

import sys
import time

import redis

STREAM, GROUP = "jobs", "workers"


def handle(job: dict[str, str]) -> None:
    """The work. It may run twice for one job, if a worker dies just before the acknowledgement."""
    print(job.get("customer", "-"), job["task"], flush=True)


def work(client: redis.Redis, name: str) -> None:
    try:
        client.xgroup_create(STREAM, GROUP, id="0", mkstream=True)
    except redis.ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise
    # What this name held before a crash comes first. After that, ">" brings new jobs, retries and dead workers' jobs.
    start = "0"
    while True:
        reply = client.xreadgroup(GROUP, name, {STREAM: start}, count=10, block=1000)
        jobs = reply[0][1] if reply else []
        if not jobs:
            start = ">"
        for job_id, job in jobs:
            try:
                handle(job)
            except Exception as error:
                print(f"{job_id} failed: {error!r}", file=sys.stderr)
                client.execute_command("XNACK", STREAM, GROUP, "FAIL", "IDS", 1, job_id)
            else:
                client.xack(STREAM, GROUP, job_id)


if __name__ == "__main__":
    while True:
        try:
            work(redis.Redis(port=int(sys.argv[1]), decode_responses=True), sys.argv[2])
        except (redis.ConnectionError, redis.TimeoutError):
            time.sleep(1)

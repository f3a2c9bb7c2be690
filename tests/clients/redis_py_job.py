"""A consumer is killed in the middle of a batch. Its successor finishes it, and no job is lost or done twice."""

import multiprocessing
import os
import signal
import sys

import redis

JOBS = 50


def work(client: redis.Redis, start: str, die_at: int | None = None) -> None:
    """Handles entries until none is left: the consumer's own pending ones from "0", new ones from ">"."""
    while True:
        reply = client.xreadgroup("workers", "alice", {"jobs": start}, count=10)
        if not reply or not reply[0][1]:
            return
        for entry_id, fields in reply[0][1]:
            if fields and int(fields["n"]) == die_at:
                os.kill(os.getpid(), signal.SIGKILL)
            with client.pipeline(transaction=True) as step:
                step.rpush("done", fields["n"] if fields else "gone")
                step.xack("jobs", "workers", entry_id)
                step.execute()


def main(port: int) -> None:
    client = redis.Redis(host="127.0.0.1", port=port, decode_responses=True)
    client.xgroup_create("jobs", "workers", mkstream=True)
    ids = [client.xadd("jobs", {"n": n}) for n in range(JOBS)]

    doomed = multiprocessing.get_context("fork").Process(target=work, args=(client, ">", 23))
    doomed.start()
    doomed.join()
    assert doomed.exitcode == -signal.SIGKILL

    pending = client.xpending_range("jobs", "workers", "-", "+", JOBS)
    assert [entry["message_id"] for entry in pending] == ids[23:30], pending
    client.xdel("jobs", ids[25])

    work(client, "0")
    assert client.llen("done") == 30, "reading the history took new work"
    work(client, ">")
    assert client.lrange("done", 0, -1) == ["gone" if n == 25 else str(n) for n in range(JOBS)]
    assert client.xpending("jobs", "workers")["pending"] == 0
    assert client.xinfo_groups("jobs")[0]["last-delivered-id"] == ids[-1]

    with client.lock("report", timeout=60):
        assert not client.lock("report").acquire(blocking=False)
    assert not client.exists("report")


if __name__ == "__main__":
    main(int(sys.argv[1]))

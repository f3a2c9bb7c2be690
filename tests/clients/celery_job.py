"""Celery with the server as both broker and result store."""

import sys

from celery import Celery, Task, chord
from celery.contrib.testing.worker import start_worker

URL = f"redis://127.0.0.1:{sys.argv[1]}"
PATIENCE_S = 60
app = Celery("job", broker=f"{URL}/0", backend=f"{URL}/1")


@app.task(name="square")
def square(n: int) -> int:
    return n * n


@app.task(name="total")
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(name="flaky", bind=True)
def flaky(task: Task) -> int:
    if task.request.retries < 2:
        raise task.retry(countdown=0)
    return task.request.retries


def main() -> None:
    queued_early = square.delay(12)
    with start_worker(app, perform_ping_check=False, shutdown_timeout=PATIENCE_S):
        assert queued_early.get(PATIENCE_S) == 144
        assert flaky.delay().get(PATIENCE_S) == 2
        assert chord(square.s(n) for n in range(20))(total.s()).get(PATIENCE_S) == 2470
        assert app.control.ping(timeout=PATIENCE_S, limit=1), "no answer to a broadcast"


if __name__ == "__main__":
    main()

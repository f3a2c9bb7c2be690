"""Saving under load, and starting up."""
from __future__ import annotations

import contextlib
import os
import random
import statistics
import time
from typing import Callable

from jobs import jobs_in
from server import Sample, Server, Wrong, check
from trial import MILLION, Trial, fixture


def family_memory(s: Server) -> int:
    """Anonymous bytes of the process and its children, with each shared page counted once."""
    total = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, StopIteration), open(f"/proc/{pid}/stat") as stat:
            if str(s.proc.pid) in (pid, stat.read().rpartition(")")[2].split()[1]):
                with open(f"/proc/{pid}/smaps_rollup") as f:
                    total += next(int(line.split()[1]) for line in f if line.startswith("Pss_Anon:")) * 1024
    return total


def save_under_load(s: Server, keys: int, watch: Callable[[], None] = lambda: None) -> tuple[float, float]:
    """BGSAVE while random keys are overwritten, 20 a millisecond. Returns the worst round trip and the time taken."""
    dice, value = random.Random(1), b"v" * 400
    worst, written = 0.0, 0
    began = sent = watched = time.monotonic()
    check("BGSAVE", s.call("BGSAVE"), "Background saving started")
    assert s.client
    while True:
        now = time.monotonic()
        worst = max(worst, now - sent)
        if now > watched + 0.1:
            watch()
            if not s.info("persistence", "rdb_bgsave_in_progress"):
                check("BGSAVE's status", s.field("persistence", "rdb_last_bgsave_status"), "ok")
                return worst, now - began
            if now > began + 120:
                raise Wrong("BGSAVE: still busy after 120 s")
            watched = time.monotonic()
        time.sleep(max(0, began + written / 20000 - time.monotonic()))
        batch = b"".join(b"*3\r\n$3\r\nSET\r\n$10\r\nk:%d\r\n$400\r\n%s\r\n"
                         % (10 * MILLION + dice.randrange(keys), value) for _ in range(20))
        sent = time.monotonic()
        s.client.sock.sendall(batch)
        check("SET", s.client.file.read(100), b"+OK\r\n" * 20)
        written += 20


def restart(s: Server) -> Sample:
    s.kill()
    wall = s.start()
    return {"value": s.settle() * 1e3, "beside": wall * 1e3}


@fixture(
    ("bgsave-stall", "ms", "worst round trip during BGSAVE of 1M JSON strings of 400 B, at 20,000 SETs a second"),
    ("bgsave-memory", "MB", "most extra memory during such a BGSAVE, children included"),
    ("start-rdb", "cpu-ms", "start-up from that file"))
def snapshot(t: Trial) -> None:
    n = t.scaled(MILLION)
    with t.server(on_both_cores=True) as s:
        s.load("template", n=n, depth=64, command="SET k:{i+10000000} {i:j400}", last="OK")
        t.starts("bgsave-stall")
        s.settle()
        worst, took = save_under_load(s, n)
        loaded = restart(s)
        # The file holds the data as it was when BGSAVE was accepted.
        check("DBSIZE", s.call("DBSIZE"), n)
        s.load("template", n=n // 20, depth=64, command=f"GET k:{{r%{n}+10000000}}", last=f"{{r%{n}:j400}}")
        t.record({"value": worst * 1e3, "beside": took * 1e3})
        t.record(loaded, "start-rdb")
        if t.starts("bgsave-memory"):
            sizes = [family_memory(s)]
            _, took = save_under_load(s, n, lambda: sizes.append(family_memory(s)))
            t.record({"value": (max(sizes) - sizes[0]) / 1e6, "beside": took})


@fixture(
    ("start-aof", "cpu-ms", "start-up from an AOF of 100k JSON jobs, each added, read and acknowledged"),
    ("start-empty", "wall-ms", "from exec to the first reply, with no data; the median of 9"))
def start_up(t: Trial) -> None:
    if t.starts("start-aof"):
        n = t.scaled(100000)
        with t.server("--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", 0) as s:
            s.create_group("g")
            s.load("template", n=n, depth=64, values="1,4,1", last=",,1", command=(
                "XADD s {i:id} job {i:j0} ; XREADGROUP GROUP g c{i%8} COUNT 1 STREAMS s > ; XACK s g {i:id}"))
            tail = jobs_in(s)[1]
            result = restart(s)
            check("jobs after a kill", jobs_in(s), [n, tail])
            s.check_pending("g", 0)
            t.record(result)
    if t.starts("start-empty"):
        with t.server() as s:
            walls = []
            for _ in range(9):
                s.kill()
                walls.append(s.start(poll=0.0002))
            t.record({"value": statistics.median(walls) * 1e3, "beside": s.cpu() * 1e3})

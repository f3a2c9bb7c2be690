"""What compressing idle stream blocks costs, and backlogs that are larger than memory."""
from __future__ import annotations

import contextlib
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import Iterator
from unittest import mock

from server import Client, Sample, Server, by_wall, check, wait_until
from trial import MILLION, Trial, fixture

ENTRY_BYTES = 1000
# The generator's text comes from a small pool, so it stands for data that does not compress only with compression off.
UNPACKED = ("--stream-compression", "no")
SPILLING = (*UNPACKED, "--stream-spill-above", "64mb")


@fixture(*((f"{work}-{mode}", "k/s", f"{text}, for long enough that blocks lie idle, with stream-compression {codec}")
           for mode, codec in [("unpacked", "no"), ("packing", "lz4")]
           for work, text in [("xadd", "XADD of JSON, pipeline 64"),
                              ("consume", "the same, each followed by XREADGROUP and XACK")]), own=True)
def packing(t: Trial) -> None:
    add = "XADD s MAXLEN ~ 3000000 {i:id} job {i:j0}"
    work = {"xadd": (add, "1"),
            "consume": (add + " ; XREADGROUP GROUP g c COUNT 1 STREAMS s > ; XACK s g {i:id}", "1,4,1")}
    for mode, codec in ("unpacked", "no"), ("packing", "lz4"):
        for name, (command, values) in work.items():
            if t.starts(f"{name}-{mode}"):
                with t.server("--stream-compression", codec) as s:
                    s.create_group("g")
                    t.record(by_wall(s.load("template", n=t.scaled(4 * MILLION), depth=64, command=command,
                                            values=values)))


def fill(s: Server, n: int) -> None:
    s.create_group("g")
    s.load("template", n=n, depth=64, command=f"XADD s {{i:id}} f {{i:t{ENTRY_BYTES}}}")


def catch_up(s: Server, n: int) -> Sample:
    return by_wall(s.load("template", n=n // 100, command="XREADGROUP GROUP g c COUNT 100 NOACK STREAMS s >",
                          values=301, last=f"{{i*100+99:t{ENTRY_BYTES}}}"))


def peak_resident(pid: object) -> int:
    with contextlib.suppress(OSError, StopIteration), open(f"/proc/{pid}/status") as f:
        return next(int(line.split()[1]) for line in f if line.startswith("VmHWM:")) * 1024
    return 0


def rewrite(s: Server) -> int:
    """Returns the child's peak of resident memory."""
    peak = 0
    s.call("BGREWRITEAOF")
    while s.info("persistence", "aof_rewrite_in_progress"):
        children = Path(f"/proc/{s.proc.pid}/task/{s.proc.pid}/children").read_text().split()
        peak = max([peak, *map(peak_resident, children)])
        time.sleep(0.05)
    check("the rewrite", s.field("persistence", "aof_last_bgrewrite_status"), "ok")
    return peak


@fixture(("backlog-resident", "bytes", "peak RSS with 4 GB that does not compress and stream-spill-above 64mb, through "
          "a rewrite, kill -9, the restart and a full read"),
         ("backlog-per-kb", "bytes", "that peak for each 1,000 B of payload, extrapolated to 40 GB"),
         own=True, once=True)
def huge_backlog(t: Trial) -> None:
    n = t.scaled(4 * MILLION) // 100 * 100
    with t.server(*SPILLING, "--appendonly", "yes", "--auto-aof-rewrite-percentage", 0) as s:
        t.starts("backlog-resident")
        fill(s, n)
        peak = max(rewrite(s), peak_resident(s.proc.pid))
        s.kill()
        s.start()
        catch_up(s, n)
        peak = max(peak, peak_resident(s.proc.pid))
        held = {name: s.info("streams", f"stream_{name}_bytes") for name in ("plain", "compressed", "cold")}
        check("it does not compress", sum(held.values()) >= n * ENTRY_BYTES, True)
        index = (s.call("MEMORY", "USAGE", "s") - held["plain"] - held["compressed"]) / (held["cold"] / ENTRY_BYTES)
        t.record({"value": peak, "beside": s.info("memory", "used_memory")})
        t.record({"value": index + (peak - index * n) / (40 * MILLION), "beside": index}, "backlog-per-kb")


@contextlib.contextmanager
def on_slow_disk(t: Trial) -> Iterator[Server]:
    shim = os.path.join(t.rig.temp, "disk_shim.so")
    subprocess.run([*os.environ.get("CC", "cc").split(), "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim,
                    str(Path(__file__).parent.parent / "faults" / "disk_shim.c")], check=True)
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, LD_PRELOAD=shim, DISK_SHIM_FETCH_MS="10"):
            s = stack.enter_context(t.server(*SPILLING))
        yield s


def waits_while(s: Server, work: threading.Thread) -> list[float]:
    waits = []
    with contextlib.closing(Client(s.port)) as other:
        work.start()
        while work.is_alive():
            sent = time.monotonic()
            check("PING", other("PING"), "PONG")
            waits.append((time.monotonic() - sent) * 1e3)
            time.sleep(0.0005)
    return sorted(waits)


@fixture(("catch-up-memory", "k/s", "pages of 100 entries of 1 kB, read by a group from memory"),
         ("catch-up-disk", "k/s", "the same with stream-spill-above 64mb"),
         ("stall-cold", "ms", "99.9th percentile of another client's PING meanwhile, if disk reads take 10 ms"),
         own=True)
def catching_up(t: Trial) -> None:
    n = t.scaled(MILLION) // 100 * 100
    for name, flags in ("catch-up-memory", UNPACKED), ("catch-up-disk", SPILLING):
        if t.starts(name):
            with t.server(*flags) as s:
                fill(s, n)
                time.sleep(4)  # until the idle blocks have been looked at
                t.record(catch_up(s, n))
    if t.starts("stall-cold"):
        with on_slow_disk(t) as s:
            fill(s, n)
            wait_until("blocks to be spilled", lambda: s.info("streams", "stream_cold_bytes") > 0)
            done: list[Sample] = []
            waits = waits_while(s, threading.Thread(target=lambda: done.append(catch_up(s, n))))
            check("the group has caught up", len(done), 1)
            t.record({"value": waits[len(waits) * 999 // 1000], "beside": waits[-1]})

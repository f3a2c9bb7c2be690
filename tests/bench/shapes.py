"""Other shapes of data and load, to show that the headline gains do not depend on one."""
from __future__ import annotations

import shutil
import subprocess
import time

from server import check, wait_until
from trial import MILLION, Trial, fixture

# name: (description, entries, the ID of entry number {}, fields)
ENTRY_SHAPES = {
    "tiny": ("1 field of 10 B", 500000, "{%s:id}", "f {i:t10}"),
    "wide": ("50 fields of 10 B", 50000, "{%s:id}", " ".join(f"field{k} {{i*50+{k + 1}:t10}}" for k in range(50))),
    "huge": ("1 field of 64 kB", 2000, "{%s:id}", "f {i:t65536}"),
    "varied": ("3 fields whose names vary", 300000, "{%s:id}", "a{r%1000} {i:t10} b{i%7} {r:t10} {i:t6} {i}"),
    "spaced": ("IDs a year apart, with large sequence numbers", 300000, "{%s+1*31536000000}-4000000000", "f {i:t10}"),
}


@fixture(*(row for name, (text, *_) in ENTRY_SHAPES.items() for row in [
    (f"xadd-{name}", "k/cpu-s", f"XADD with explicit IDs, pipelined; {text}"),
    (f"xrange-{name}", "k/cpu-s", f"XRANGE COUNT 10 at random places; {text}"),
    (f"mem-{name}", "bytes", f"RSS per entry; {text}")]))
def entry_shapes(t: Trial) -> None:
    for name, (_, entries, entry_id, fields) in ENTRY_SHAPES.items():
        if not t.wants(f"xadd-{name}", f"xrange-{name}", f"mem-{name}"):
            continue
        n, words, depth = t.scaled(entries), len(fields.split()), 4 if name == "huge" else 64
        with t.server() as s:
            t.starts(f"xadd-{name}")
            speed, memory = s.grow(n, "template", command=f"XADD s {entry_id % 'i'} {fields}", depth=depth)
            check("XLEN", s.call("XLEN", "s"), n)
            t.record(speed)
            t.record(memory, f"mem-{name}")
            if t.starts(f"xrange-{name}"):
                start = entry_id % f"r%{n - 10}"
                t.record(s.timed("template", command=f"XRANGE s {start} + COUNT 10", values=10 * (words + 1),
                                 n=n // 4, depth=depth // 4))


@fixture(("xadd-many-streams", "k/cpu-s", "XADD to 100,000 streams of three entries each"),
         ("mem-many-streams", "bytes", "RSS per stream of three entries"))
def many_streams(t: Trial) -> None:
    n = t.scaled(100000)
    with t.server() as s:
        t.starts("xadd-many-streams")
        speed, memory = s.grow(n, "template", n=3 * n, command=f"XADD s:{{i%{n}}} * seq {{i}} text {{i:t16}}", depth=64)
        check("DBSIZE", s.call("DBSIZE"), n)
        check("XLEN", s.call("XLEN", f"s:{n - 1}"), 3)
        t.record(speed)
        t.record(memory, "mem-many-streams")


@fixture(("read-many-consumers", "k/cpu-s", "XREADGROUP COUNT 1 by 10,000 consumers in turn, pipeline 64"),
         ("mem-many-consumers", "bytes", "RSS per pending entry; 30 for each of 10,000 consumers"),
         ("history-many-consumers", "k/cpu-s", "history reads by one of those consumers"))
def many_consumers(t: Trial) -> None:
    consumers, each = t.scaled(10000), 30
    with t.server() as s:
        s.load("fill", n=consumers * each, depth=512)
        s.create_group("g")
        t.starts("read-many-consumers")
        speed, memory = s.grow(consumers * each, "template", values=8, depth=64,
                               command=f"XREADGROUP GROUP g c{{i%{consumers}}} COUNT 1 STREAMS s >")
        s.check_pending("g", consumers * each)
        t.record(speed)
        t.record(memory, "mem-many-consumers")
        if t.starts("history-many-consumers"):
            t.record(s.timed("template", command=f"XREADGROUP GROUP g c{{r%{consumers}}} STREAMS s 0",
                             values=1 + 7 * each, n=20000, depth=8))


@fixture(("consume-many-groups", "k/cpu-s", "XREADGROUP COUNT 1 + XACK by 1,000 groups in turn, pipeline 64"),
         ("xadd-many-groups", "k/cpu-s", "XADD MAXLEN 10000 to that stream, pipeline 64"))
def many_groups(t: Trial) -> None:
    groups, entries = 1000, 300
    with t.server() as s:
        s.load("fill", n=entries, depth=64)
        s.load("template", command="XGROUP CREATE s g{i} 0", n=groups, depth=64)
        if t.starts("consume-many-groups"):
            group = f"g{{i%{groups}}}"
            result = s.load("template", n=groups * entries, depth=32, values="8,1", command=(
                f"XREADGROUP GROUP {group} c COUNT 1 STREAMS s > ; XACK s {group} {{i/{groups}:id}}"))
            s.check_pending(f"g{groups - 1}", 0)
            t.record(result)
        if t.starts("xadd-many-groups"):
            result = s.timed("template", command="XADD s MAXLEN 10000 * f {i:t16}", n=t.scaled(MILLION), depth=64)
            check("XLEN", s.call("XLEN", "s"), min(10000, entries + result["ops"]))
            t.record(result)


@fixture(("history-durable", "k/cpu-s", "entries replayed from a PEL of 200k, with the AOF on and a replica attached"),
         ("xadd-always", "k/s", "XADD by the wall clock under appendfsync always, 50 connections, pipeline 1"))
def durable(t: Trial) -> None:
    aof = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", 0]
    if t.starts("history-durable"):
        n = t.scaled(200000)
        with t.server(*aof, "--repl-diskless-sync", "no", "--client-output-buffer-limit", "slave", 0, 0, 0) as s:
            with t.replica_of(s) as replica:
                wait_until("the replica", lambda: replica.field("replication", "master_link_status") == "up")
                s.load("fill", n=n, depth=512)
                s.create_group("g")
                s.load("deliver", n=n, count=1000)
                check("WAIT", s.call("WAIT", 1, 60000), 1)
                result = s.timed("history", n=5 * n, size=n, count=1000)
                replica.check_pending("g", n, "c0")
                check("full resyncs", s.info("stats", "sync_full"), 1)
                t.record(result)
    if t.starts("xadd-always"):
        with t.server(*aof, "--appendfsync", "always") as s:
            result = s.timed("xadd", n=MILLION, conns=50)
            t.record({"value": result["beside"], "beside": result["value"]})


STOCK_TOOL_COMMANDS = {"set": ["-t", "set"], "get": ["-t", "get"], "xadd": ["XADD", "s", "*", "f", "__rand_int__"]}


@fixture(*((f"stock-{name}", "k/cpu-s", f"{name.upper()} from the stock redis-benchmark, 50 connections, pipeline 64")
           for name in STOCK_TOOL_COMMANDS))
def stock_tool(t: Trial) -> None:
    tool, n = shutil.which("redis-benchmark"), t.scaled(640000)
    if not tool:
        return
    with t.server() as s:
        for name, words in STOCK_TOOL_COMMANDS.items():
            t.starts(f"stock-{name}")
            before, began = s.settle(), time.monotonic()
            subprocess.run([tool, "-h", "127.0.0.1", "-p", str(s.port), "-q", "-n", str(n), "-P", "64", "-r", "100000",
                            *words], check=True, capture_output=True, timeout=600)
            wall, cpu = time.monotonic() - began, s.settle() - before
            calls = int(s.field("commandstats", f"cmdstat_{name}").split(",")[0].removeprefix("calls="))
            check("calls reached", calls >= n, True)
            t.record({"value": calls / cpu / 1e3, "beside": calls / wall / 1e3})

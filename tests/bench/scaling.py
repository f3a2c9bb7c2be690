"""Freshet against itself: what a backlog, a rule or a crowd adds to the cost of a command."""
from __future__ import annotations

import time

from headline import wake_one_of
from server import Server, check
from trial import MILLION, Trial, fixture

HOUR_MS = 3600000
RULES = ("--stream-policy", "s*", "trim-unacked", "no", "refuse-above", 1000 * MILLION, "max-age", "36500d",
         "--stream-group-policy", "s*", "*", "redeliver-after", "1h", "max-deliveries", 5, "consumer-ttl", "1d")


def fill_and_deliver(s: Server, n: int) -> None:
    s.load("fill", n=n, depth=512)
    s.create_group("g")
    s.load("deliver", n=n, count=1000)


@fixture(("xadd-backlog", "k/cpu-s", "XADD behind 1M unread entries, one connection, pipeline 64"),
         ("xadd-acked", "k/cpu-s", "the same with ACKED MAXLEN 1000"),
         ("xadd-acked-pending", "k/cpu-s", "the same with 1M entries pending instead"), own=True)
def acked_trimming(t: Trial) -> None:
    n = t.scaled(MILLION)
    for name in "xadd-backlog", "xadd-acked", "xadd-acked-pending":
        if not t.starts(name):
            continue
        with t.server() as s:
            s.load("fill", n=n, depth=512)
            s.create_group("g")
            if name == "xadd-acked-pending":
                s.load("deliver", n=n, count=1000)
            trim = "" if name == "xadd-backlog" else "ACKED MAXLEN 1000 "
            result = s.timed("template", command=f"XADD s {trim}* seq {{i}} text {{i:t64}}", n=MILLION, depth=64)
            check("XLEN", s.call("XLEN", "s"), n + result["ops"])
            t.record(result)


@fixture(*(row for size, text in [("small", "1,000"), ("large", "1M")] for row in [
    (f"claim-{size}", "k/cpu-s", f"XREADGROUP CLAIM with nothing due among {text} pending, pipeline 64"),
    (f"idle-{size}", "k/cpu-s", f"XPENDING IDLE with 10 of {text} due, pipeline 64")]),
    ("health", "ms", "XINFO HEALTH with 1M pending, round trip"), own=True)
def little_due(t: Trial) -> None:
    for size, n in ("small", 1000), ("large", t.scaled(MILLION)):
        with t.server() as s:
            fill_and_deliver(s, n)
            if t.starts(f"claim-{size}"):
                t.record(s.timed("template", command=f"XREADGROUP GROUP g d COUNT 10 CLAIM {HOUR_MS} STREAMS s >",
                                 values=0, n=MILLION, depth=64))
            s.load("make-stale", n=10, size=n)
            if t.starts(f"idle-{size}"):
                t.record(s.timed("pending-idle", n=100000, size=n, depth=64))
            if size == "large" and t.starts("health"):
                began = time.monotonic()
                for _ in range(1000):
                    s.call("XINFO", "HEALTH", "s")
                each_ms = time.monotonic() - began
                t.record({"value": each_ms, "beside": each_ms})


@fixture(*(row for kind, text in [("unruled", "with no rules"), ("ruled", "with rules on")] for row in [
    (f"xadd-{kind}", "k/cpu-s", f"XADD to a stream with a group, 50 connections, pipeline 64, {text}"),
    (f"consume-{kind}", "k/cpu-s", f"entries through XREADGROUP COUNT 100 + XACK, {text}")]),
    ("tick-ruled", "cpu-ms", "an idle second with 100,000 streams and their groups under rules"), own=True)
def rules(t: Trial) -> None:
    n = t.scaled(MILLION)
    for kind, flags in ("unruled", ()), ("ruled", RULES):
        if t.starts(f"xadd-{kind}"):
            with t.server(*flags) as s:
                s.create_group("g")
                t.record(s.timed("xadd", n=n, conns=50, depth=64))
        if t.starts(f"consume-{kind}"):
            with t.server(*flags) as s:
                s.load("fill", n=n, depth=512)
                s.create_group("g")
                result = s.timed("consume", n=n, conns=8, count=100)
                s.check_pending("g", 0)
                t.record(result)
    if t.starts("tick-ruled"):
        with t.server(*RULES) as s:
            s.load("template", n=t.scaled(100000), depth=16, values="1,1,4", command=(
                "XADD s{i} * f v ; XGROUP CREATE s{i} g 0 ; XREADGROUP GROUP g c STREAMS s{i} >"))
            before = s.settle()
            time.sleep(1)
            t.record({"value": (s.cpu() - before) * 1e3, "beside": 1000})


@fixture(("wake-50", "k/cpu-s", "the fanout cycle with 50 consumers blocked"),
         ("wake-5000", "k/cpu-s", "the same with 5,000"), own=True)
def crowds(t: Trial) -> None:
    for readers in 50, 5000:
        if t.starts(f"wake-{readers}"):
            t.record(wake_one_of(t, readers))


@fixture(("stall-growth", "ms", "worst round trip of 100 SETs while the keyspace grows to 10M keys"), own=True)
def growth(t: Trial) -> None:
    n = t.scaled(10 * MILLION)
    t.starts("stall-growth")
    with t.server() as s:
        result = s.load("fill-keys", n=n, depth=100)
        check("DBSIZE", s.call("DBSIZE"), n)
        t.record({"value": result["worst_ms"], "beside": 100 / result["beside"]})


@fixture(
    ("stall-migrate", "ms", "worst PING on the source during MIGRATE of 5M entries with 1M pending"),
    ("stall-migrate-target", "ms", "the same on the target, which logs to its AOF"), own=True)
def migration(t: Trial) -> None:
    n, pending = t.scaled(5 * MILLION), t.scaled(MILLION)
    logging = ("--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", 0)
    with t.server() as source, Server(t.rig, t.binary, logging, {t.rig.generator_cpu}) as target:
        source.load("fill", n=n, depth=512)
        source.create_group("g")
        source.load("deliver", n=pending, count=1000)
        for name, watched in ("stall-migrate", source), ("stall-migrate-target", target):
            if t.starts(name):
                result = source.stall(["MIGRATE", "127.0.0.1", target.port, "s", 0, 60000, "COPY"], "OK", watched)
                check("XLEN on the target", target.call("XLEN", "s"), n)
                target.check_pending("g", pending, "c0")
                target.call("DEL", "s")
                t.record(result)

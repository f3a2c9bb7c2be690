"""The headline workloads."""
from __future__ import annotations

import os
import subprocess
import time
from typing import Any

from server import Sample, check, free_port, wait_until
from trial import MILLION, Trial, fixture


def wake_one_of(t: Trial, readers: int) -> Sample:
    with t.server() as s:
        def all_blocked() -> None:
            wait_until("the consumers to block", lambda: s.info("clients", "blocked_clients") == readers)

        s.create_group("g")
        result = s.timed("fanout", when_ready=all_blocked, n=t.scaled(100000), conns=readers + 1)
        check("XLEN", s.call("XLEN", "s"), result["ops"])
        s.check_pending("g", 0)
        return result


@fixture(
    ("xadd-p1", "k/cpu-s", "XADD *, 3 fields of about 100 B in all, 50 connections, pipeline 1"),
    ("xadd-p64", "k/cpu-s", "the same at pipeline 64"),
    ("xadd-maxlen-approx", "k/cpu-s", "pipeline 64, MAXLEN ~ 10000"),
    ("xadd-maxlen-exact", "k/cpu-s", "pipeline 64, MAXLEN 10000"),
    ("xadd-aof", "k/cpu-s", "pipeline 64, appendfsync everysec; checked after a restart"))
def xadd(t: Trial) -> None:
    variants: dict[str, dict[str, Any]] = {
        "xadd-p1": {"depth": 1}, "xadd-p64": {}, "xadd-maxlen-exact": {"maxlen": 10000},
        "xadd-maxlen-approx": {"maxlen": 10000, "approx": 1}, "xadd-aof": {}}
    for name, params in variants.items():
        if not t.starts(name):
            continue
        aof = ["--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0"]
        with t.server(*(aof if name == "xadd-aof" else [])) as s:
            result = s.timed("xadd", n=t.scaled(MILLION), conns=50, depth=params.pop("depth", 64), **params)
            if name == "xadd-aof":
                tail = s.call("XREVRANGE", "s", "+", "-", "COUNT", 100)
                time.sleep(2.2)  # everysec may hold a write back for 2 s, and no longer
                s.kill()
                s.start()
                check("XLEN after restart", s.call("XLEN", "s"), result["ops"])
                check("last entries after restart", s.call("XREVRANGE", "s", "+", "-", "COUNT", 100), tail)
            t.record(result)


@fixture(("xadd-acl", "k/cpu-s", "xadd-p64 as a user limited to some commands and key patterns"))
def xadd_acl(t: Trial) -> None:
    t.starts("xadd-acl")
    with t.server() as s:
        rules = ["resetkeys", "~jobs:*", "~s*", "-@all", "+@stream", "+@connection", "+@admin", "+info"]
        check("ACL SETUSER", s.call("ACL", "SETUSER", "default", *rules), "OK")
        t.record(s.timed("xadd", n=t.scaled(MILLION), conns=50, depth=64))


@fixture(("xadd-tls", "k/cpu-s", "XADD at pipeline 64 under TLS 1.3"))
def xadd_tls(t: Trial) -> None:
    t.starts("xadd-tls")
    pem, port = os.path.join(t.rig.temp, "server.pem"), free_port()
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=bench", "-keyout", pem, "-out", pem], check=True, capture_output=True)
    with t.server("--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no") as s:
        t.record(s.timed("xadd", n=t.scaled(MILLION), conns=50, depth=64, tls=port))


@fixture(
    ("consume-100", "k/cpu-s", "entries through XREADGROUP COUNT 100 + XACK, 8 consumers"),
    ("consume-1", "k/cpu-s", "entries through XREADGROUP COUNT 1 + XACK, 8 consumers, pipeline 64"),
    ("history", "k/cpu-s", "entries replayed from a PEL of 1M, COUNT 1000"),
    ("history-trimmed", "k/cpu-s", "the same with the older half of the payloads trimmed"),
    ("autoclaim", "k/cpu-s", "entries claimed in one XAUTOCLAIM sweep of 1M, COUNT 1000"),
    ("pending-idle", "k/cpu-s", "XPENDING IDLE calls; 10 of 1M match"),
    ("xack-random", "k/cpu-s", "single XACKs in random order on a PEL of 400k over 16 consumers, pipeline 64"),
    ("xrange", "k/cpu-s", "XRANGE COUNT 100 calls at random places in 1M entries, 8 connections"),
    ("mem-entry", "bytes", "RSS per stream entry (84 B of it are values)"),
    ("mem-pending", "bytes", "RSS per pending entry; one consumer, COUNT 1000"),
    ("mem-pending-mixed", "bytes", "RSS per pending entry; 400k over 16 consumers in random turn, COUNT 1"))
def group(t: Trial) -> None:
    n, mixed, owner = t.scaled(MILLION), t.scaled(400000), "c"
    with t.server() as s:
        t.starts("mem-entry")
        _, result = s.grow(n, "fill", depth=512)
        check("XLEN", s.call("XLEN", "s"), n)
        t.record(result)
        if t.wants("mem-pending", "history", "history-trimmed", "autoclaim", "pending-idle"):
            t.starts("mem-pending")
            s.create_group("g")
            _, result = s.grow(n, "deliver", count=1000)
            s.check_pending("g", n, "c0")
            t.record(result)
        if t.wants("mem-pending-mixed", "xack-random"):
            t.starts("mem-pending-mixed")
            s.create_group("mixed")
            _, result = s.grow(mixed, "deliver", group="mixed", consumers=16, depth=32)
            s.check_pending("mixed", mixed)
            t.record(result)
        if t.starts("xrange"):
            t.record(s.timed("xrange", n=50000, size=n, count=100, conns=8))
        for name, count, depth in ("consume-100", 100, 1), ("consume-1", 1, 64):
            if t.starts(name):
                s.create_group(name)
                result = s.timed("consume", n=n, group=name, conns=8, count=count, depth=depth)
                s.check_pending(name, 0)
                t.record(result)
        if t.starts("xack-random"):
            result = s.load("ack-random", n=mixed * 3 // 4, size=mixed, group="mixed", conns=8, depth=64)
            s.check_pending("mixed", mixed - mixed * 3 // 4)
            t.record(result)

        def replay(gone: int) -> Sample:
            def deliveries() -> int:
                return int(s.call("XPENDING", "s", "g", last, last, 1)[0][3])
            last = s.call("XPENDING", "s", "g")[2]
            before = deliveries()
            result = s.timed("history", n=5 * n, size=n, count=1000, gone=gone, consumer=owner)
            check("delivery count of the last entry", deliveries(), before + result["ops"] // n)
            s.check_pending("g", n, owner + "0")
            return result

        if t.starts("history"):
            t.record(replay(0))
        if t.starts("pending-idle") and s.has("XPENDING", "s", "g", "IDLE", 1, "-", "+", 1):
            s.load("make-stale", n=10, size=n)
            t.record(s.timed("pending-idle", n=100000, size=n))
        if t.starts("autoclaim") and s.has("XAUTOCLAIM", "s", "no-such-group", "c", 0, "0-0"):
            owner = "rescuer"
            result = s.load("autoclaim", size=n, count=1000, consumer=owner)
            s.check_pending("g", n, owner + "0")
            t.record(result)
        if t.starts("history-trimmed"):
            check("XTRIM", s.call("XTRIM", "s", "MAXLEN", n - n // 2), n // 2)
            t.record(replay(n // 2))


@fixture(
    ("fanout", "k/cpu-s", "XADD, wake-up, XACK, block again; 500 consumers blocked in one group"))
def fanout(t: Trial) -> None:
    t.starts("fanout")
    t.record(wake_one_of(t, 500))


@fixture(
    ("get-p1", "k/cpu-s", "GET, random among 1M keys, 50 connections, pipeline 1"),
    ("get-p64", "k/cpu-s", "the same at pipeline 64"),
    ("set-p1", "k/cpu-s", "SET, random among 1M keys, 50 connections, pipeline 1"),
    ("set-p64", "k/cpu-s", "the same at pipeline 64"),
    ("mem-key", "bytes", "RSS per string key (12 B key, 16 B value)"))
def keys(t: Trial) -> None:
    n = t.scaled(MILLION)
    with t.server() as s:
        t.starts("mem-key")
        _, result = s.grow(n, "fill-keys", depth=512)
        check("DBSIZE", s.call("DBSIZE"), n)
        s.load("get", n=1000, size=n, depth=64)
        t.record(result)
        for mode, depth, version in ("get", 1, 0), ("get", 64, 0), ("set", 1, 1), ("set", 64, 2):
            if t.starts(f"{mode}-p{depth}"):
                result = s.timed(mode, n=2 * n, size=n, conns=50, depth=depth, version=version)
                check("DBSIZE", s.call("DBSIZE"), n)
                t.record(result)


@fixture(
    ("hset", "k/cpu-s", "HSET of new fields, 10000 hashes growing to 50 fields, pipeline 64"),
    ("list", "k/cpu-s", "64 LPUSH, then 64 LPOP, on 50 lists"),
    ("zadd", "k/cpu-s", "ZADD with random scores, one set growing to 500k, pipeline 64"),
    ("evalsha", "k/cpu-s", "EVALSHA of a script with one INCRBY, pipeline 64"))
def types(t: Trial) -> None:
    for name in "hset", "list", "zadd", "evalsha":
        if not t.starts(name):
            continue
        with t.server() as s:
            params: dict[str, Any] = {"n": t.scaled(500000), "conns": 50, "depth": 64}
            if name == "evalsha":
                params["sha"] = s.call("SCRIPT", "LOAD", "return redis.call('INCRBY', KEYS[1], ARGV[1])")
            result = s.load(name, **params)
            if name == "list":
                check("DBSIZE", s.call("DBSIZE"), 0)
            if name == "zadd":
                check("ZCARD", s.call("ZCARD", "z"), result["ops"])
                scores = [float(x) for x in s.call("ZRANGE", "z", 0, 999, "WITHSCORES")[1::2]]
                check("ZRANGE order", scores, sorted(scores))
            t.record(result)


@fixture(
    ("rdb-save", "cpu-ms", "SAVE of 5M entries with 1M pending"),
    ("rdb-load", "cpu-ms", "start-up from that file"),
    ("stall-destroy", "ms", "worst PING during XGROUP DESTROY with 1M pending"),
    ("stall-trim", "ms", "worst PING during XTRIM from 5M entries to 1000"),
    ("stall-delconsumer", "ms", "worst PING during XGROUP DELCONSUMER with 1M pending"),
    ("stall-del", "ms", "worst PING during DEL of 5M entries"))
def big(t: Trial) -> None:
    n, pending = t.scaled(5 * MILLION), t.scaled(MILLION)
    with t.server() as s:
        s.load("fill", n=n, depth=512)
        s.create_group("g")
        s.load("deliver", n=pending, count=1000)
        t.starts("rdb-save")
        before, began = s.settle(), time.monotonic()
        check("SAVE", s.call("SAVE"), "OK")
        wall = time.monotonic() - began
        saved = {"value": (s.settle() - before) * 1e3, "beside": wall * 1e3,
                 "file_bytes": os.path.getsize(os.path.join(s.dir, "dump.rdb"))}
        s.kill()
        wall = s.start()
        loaded = {"value": s.settle() * 1e3, "beside": wall * 1e3}
        check("XLEN after loading", s.call("XLEN", "s"), n)
        s.check_pending("g", pending, "c0")
        s.load("xrange", n=1000, size=n, count=100)
        t.record(saved)
        t.starts("rdb-load")
        t.record(loaded)

        used = s.info("memory", "used_memory")
        if t.starts("stall-destroy"):
            result = s.stall(["XGROUP", "DESTROY", "s", "g"], 1)
            check("XINFO GROUPS", s.call("XINFO", "GROUPS", "s"), [])
            t.record(result)
        if t.starts("stall-trim"):
            s.call("XGROUP", "DESTROY", "s", "g")
            result = s.stall(["XTRIM", "s", "MAXLEN", 1000], n - 1000)
            check("XLEN", s.call("XLEN", "s"), 1000)
            s.check_freed(used)
            t.record(result)
        if t.wants("stall-destroy", "stall-trim") and t.wants("stall-delconsumer", "stall-del"):
            s.kill()
            s.start()
        if t.starts("stall-delconsumer"):
            result = s.stall(["XGROUP", "DELCONSUMER", "s", "g", "c0"], pending)
            s.check_pending("g", 0)
            t.record(result)
        if t.starts("stall-del"):
            s.call("XGROUP", "DESTROY", "s", "g")
            result = s.stall(["DEL", "s"], 1)
            check("EXISTS", s.call("EXISTS", "s"), 0)
            s.check_freed(used)
            t.record(result)

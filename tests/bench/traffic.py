"""Other traffic and data shaped like production. jobs.py says what JSON means."""
from __future__ import annotations

import contextlib
import time

from server import Client, Sample, Server, check
from trial import MILLION, Trial, fixture


@fixture(
    ("pubsub", "k/cpu-s", "deliveries of 300 B to 200 subscribers, one PUBLISH at a time"),
    ("small-streams", "k/cpu-s", "XADD MAXLEN 10 of JSON + XREVRANGE COUNT 3, among 20,000 streams, pipeline 16"),
    ("cache", "k/cpu-s", "GET + SET PX of JSON among 1M keys, under allkeys-lru with 64 MB, pipeline 16"))
def traffic(t: Trial) -> None:
    if t.starts("pubsub"):
        with t.server() as s:
            t.record(s.timed("publish", n=MILLION, conns=201))
    if t.starts("small-streams"):
        with t.server() as s:
            streams = t.scaled(20000)
            s.load("template", n=10 * streams, depth=64, command=f"XADD s:{{i%{streams}}} * job {{i:j0}}")
            key = f"s:{{r%{streams}}}"
            result = s.timed("template", n=MILLION, conns=16, depth=8, values="1,9",
                             command=f"XADD {key} MAXLEN 10 * job {{i:j0}} ; XREVRANGE {key} + - COUNT 3")
            check("DBSIZE and XLEN", [s.call("DBSIZE"), s.call("XLEN", "s:7")], [streams, 10])
            t.record(result)
    if t.starts("cache"):
        with t.server("--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru") as s:
            s.load("template", n=110000, depth=64, command="SET k:{i} {i:j0} EX 3600", last="OK")
            result = s.timed("template", n=5 * MILLION, conns=16, depth=8, values="-1,1", last="{r~%1000000:j0},OK",
                             command="GET k:{r~%1000000} ; SET k:{r%1000000} {r%1000000:j0} PX {r%9000+500}")
            check("keys were evicted", s.info("stats", "evicted_keys") > 0, True)
            check("30,000 keys are left", s.call("DBSIZE") > 30000, True)
            check("used_memory is within 66 MB", s.info("memory", "used_memory") < 66 << 20, True)
            t.record(result)


def store_values(s: Server) -> None:
    s.load("template", n=10000, depth=64, command="SET k:{i} {i:t300}", last="OK")


def get_values(s: Server, connections: int) -> Sample:
    return s.timed("template", n=5 * MILLION, conns=connections, command="GET k:{r%10000}", last="{r%10000:t300}")


@fixture(
    ("conns", "k/cpu-s", "GET of 300 B from 2,000 connections, no pipeline"),
    ("mem-conn", "bytes", "RSS per idle connection, of 2,000 that have each read 300 B"))
def connections(t: Trial) -> None:
    with t.server("--tcp-backlog", 4096) as s:
        store_values(s)
        if t.starts("mem-conn"):
            with contextlib.ExitStack() as stack:
                before, value = s.memory(), s.call("GET", "k:1")
                for _ in range(2000):
                    check("GET", stack.enter_context(contextlib.closing(Client(s.port)))("GET", "k:1"), value)
                t.record(s.growth(before, 2000))
        if t.starts("conns"):
            t.record(get_values(s, 2000))


@fixture(("threads", "k/busy-s", "GET of 300 B from 400 connections, no pipeline, with io-threads 4"))
def threads(t: Trial) -> None:
    t.starts("threads")
    with t.server("--io-threads", 4) as s:
        store_values(s)
        result = get_values(s, 400)
        t.record({**result, "value": result["value"] / max(result["thread_shares"]), "beside": result["value"]})


@fixture(
    ("xadd-json", "k/cpu-s", "XADD of 200k JSON entries, one connection, pipeline 64"),
    ("xrange-json", "k/cpu-s", "XRANGE COUNT 100 calls at random places in those entries, 8 connections"),
    ("mem-json", "bytes", "RSS per JSON entry, after the stream has lain idle for 5 s"),
    ("xrange-cold", "k/cpu-s", "xrange-json after that rest"))
def events(t: Trial) -> None:
    n = t.scaled(200000)
    first = f"r%{n - 100}"

    def read_pages() -> Sample:
        return s.timed("template", n=MILLION, conns=8, command=f"XRANGE s {{{first}:id}} + COUNT 100", values=300,
                       last=f"{{{first}+99:j0}}")

    with t.server() as s:
        before = s.memory()
        t.starts("xadd-json")
        result = s.load("template", n=n, depth=64, command="XADD s {i:id} job {i:j0}", last="{i:id}")
        check("XLEN", s.call("XLEN", "s"), n)
        t.record(result)
        if t.starts("xrange-json"):
            t.record(read_pages())
        if t.wants("mem-json", "xrange-cold"):
            t.starts("mem-json")
            time.sleep(5)
            result = s.growth(before, n)
            s.load("template", n=500, depth=64, command=f"XRANGE s {{r%{n}:id}} + COUNT 1", values=3,
                   last=f"{{r%{n}:j0}}")
            t.record(result)
        if t.starts("xrange-cold"):
            t.record(read_pages())


@fixture(
    ("mem-list", "bytes", "RSS per JSON item of one long list"),
    ("mem-list-packed", "bytes", "the same with list-compress-depth 1"),
    ("mem-hash", "bytes", "RSS per hash of 5 short fields, with an expiry"),
    ("mem-set", "bytes", "RSS per set of 5 members of 12 B"),
    ("mem-zset", "bytes", "RSS per sorted set of 5 members of 12 B, scored by time"), once=True)
def collections(t: Trial) -> None:
    n = t.scaled(200000)
    members = [f"{{i*5+{k}:t12}}" for k in range(5)]
    scored = " ".join(f"{{i*5+{1700000000000 + k}}} {member}" for k, member in enumerate(members))
    user = "HSET user:{i} name {i:t12} visits {r%1000} created {i+1700000000} plan free token {i~:t32}"
    for name, write, written, read, value in [
        ("mem-list", "RPUSH l {i:j0}", "{i+1}", "LPOP l", "{i:j0}"),
        ("mem-list-packed", "RPUSH l {i:j0}", "{i+1}", "LPOP l", "{i:j0}"),
        ("mem-hash", user + " ; EXPIRE user:{i} 86400", "5,1", "HGET user:{i} token", "{i~:t32}"),
        ("mem-set", f"SADD tags:{{i}} {' '.join(members)}", "", f"SISMEMBER tags:{{i}} {members[4]}", "1"),
        ("mem-zset", f"ZADD seen:{{i}} {scored}", "", "ZRANGE seen:{i} -1 -1", members[4]),
    ]:
        if t.starts(name):
            with t.server("--list-compress-depth", int(name == "mem-list-packed")) as s:
                _, result = s.grow(n, "template", depth=64, command=write, values="1,1", last=written)
                s.load("template", n=n // 20, depth=64, command=read, last=value)
                t.record(result)

"""The queue policies: what order by key and delays cost, and how they bear up under a backlog."""
from __future__ import annotations

import time

from server import ErrorReply, Sample, Server, check
from trial import MILLION, Trial, fixture

ORDER_RULE = ("--stream-group-policy", "s", "g", "order-by", "k")
POLLER = """
local jobs = redis.call('ZRANGEBYSCORE', 'z', 0, ARGV[1], 'LIMIT', 0, ARGV[2])
for _, job in ipairs(jobs) do redis.call('XADD', 's', '*', 'job', job) end
if #jobs > 0 then redis.call('ZREMRANGEBYRANK', 'z', 0, #jobs - 1) end
return #jobs
"""


def run_jobs(s: Server, n: int, **params: object) -> Sample:
    s.create_group("g")
    result = s.timed("jobs", n=n, conns=8, count=100, **params)
    s.check_pending("g", 0)
    check("XLEN", s.call("XLEN", "s"), result["ops"])
    return result


def check_waiting(s: Server, field: str, expected: int) -> None:
    reply = s.call("XINFO", "WAITING", "s", "g")
    check(field, reply[reply.index(field) + 1], expected)


@fixture(("jobs-unordered", "k/cpu-s", "jobs added, read and acknowledged in batches of 100, 8 connections"),
         ("jobs-ordered", "k/cpu-s", "the same under order-by, with 10,000 keys"), own=True)
def order_by_key(t: Trial) -> None:
    for name, flags in ("jobs-unordered", ()), ("jobs-ordered", ORDER_RULE):
        if t.starts(name):
            with t.server(*flags) as s:
                t.record(run_jobs(s, t.scaled(2 * MILLION), keys=10000, ordered=int(bool(flags))))


@fixture(("jobs-delayed", "k/cpu-s", "the same with delays of up to 200 ms: by due-field, or on a peer by a sorted set "
                                     "and a Lua poller that feeds the stream"))
def delayed(t: Trial) -> None:
    t.starts("jobs-delayed")
    with t.server() as s:
        means = {}
        try:
            s.call("CONFIG", "SET", "stream-policy", "s due-field at")
        except ErrorReply:
            means["poller"] = s.call("SCRIPT", "LOAD", POLLER)
        t.record(run_jobs(s, t.scaled(2 * MILLION), delay=200, **means))


def lateness_ms(s: Server, probes: int) -> list[float]:
    """Of jobs that a blocked reader gets, one at a time, in rising order."""
    late = []
    for _ in range(probes):
        due = int(time.time() * 1000) + 5
        job = s.call("XADD", "s", "*", "at", due)
        reply = s.call("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "s", ">")
        late.append(time.time() * 1000 - due)
        check("the job", (reply[0][1][0][0], late[-1] >= 0), (job, True))
    return sorted(late)


def pass_over(s: Server, count: int) -> Sample:
    """The bytes that each entry takes once a read has made it a waiting one."""
    before = s.memory()
    s.call("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")
    after = s.memory()
    return {"value": (after[0] - before[0]) / count, "beside": (after[1] - before[1]) / count}


@fixture(("mem-delayed", "bytes", "RSS per waiting entry beyond its payload; 10M, due at random times over a day"),
         ("lateness", "ms", "99th percentile of how late a blocked reader gets a job, beside those 10M"),
         ("stall-trim-delayed", "ms", "worst PING during the first trim that must spare them all"), own=True)
def many_delayed(t: Trial) -> None:
    n = t.scaled(10 * MILLION)
    with t.server("--stream-policy", "s", "due-field", "at") as s:
        s.create_group("g")
        s.load("template", command="XADD s * at {r%86400000+3600000}ms", n=n, depth=512)
        memory = pass_over(s, n)
        check_waiting(s, "delayed", n)
        t.record(memory, "mem-delayed")
        if t.starts("stall-trim-delayed"):
            t.record(s.stall(["XTRIM", "s", "MAXLEN", 0], 0))
        if t.starts("lateness"):
            late = lateness_ms(s, 500)
            t.record({"value": late[len(late) * 99 // 100], "beside": late[len(late) // 2]})


@fixture(("stall-hot-key", "ms", "worst PING while a read passes over 1M entries of one key to reach another"),
         ("mem-behind-key", "bytes", "RSS per waiting entry beyond its payload; 1M over 10,000 keys"), own=True)
def behind_keys(t: Trial) -> None:
    n = t.scaled(MILLION)
    if t.starts("stall-hot-key"):
        with t.server(*ORDER_RULE) as s:
            s.create_group("g")
            s.load("template", command="XADD s {i:id} k hot", n=n, depth=512)
            s.call("XREADGROUP", "GROUP", "g", "c", "COUNT", 1, "STREAMS", "s", ">")
            job = s.call("XADD", "s", "*", "k", "other")
            result = s.stall(["XREADGROUP", "GROUP", "g", "c", "COUNT", 1, "STREAMS", "s", ">"],
                             [["s", [[job, ["k", "other"]]]]])
            check_waiting(s, "behind-key", n - 1)
            t.record(result)
    if t.starts("mem-behind-key"):
        keys = n // 100
        with t.server(*ORDER_RULE) as s:
            s.create_group("g")
            s.load("template", command=f"XADD s * k {{i%{keys}}}", n=n, depth=512)
            s.call("XREADGROUP", "GROUP", "g", "c", "COUNT", keys, "STREAMS", "s", ">")
            memory = pass_over(s, n - keys)
            check_waiting(s, "behind-key", n - keys)
            t.record(memory)

"""Queues of jobs as people run them: blocking workers, no pipeline, replicas, syncs and scripts.

JSON means an order event of about 200 to 4,000 B, 560 on average, unless a size is given."""
from __future__ import annotations

import contextlib
from typing import Any, Iterator

from server import Sample, Server, by_wall, check, wait_until
from trial import MILLION, Trial, fixture

ALWAYS = "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"
CREW: dict[str, Any] = {"conns": 80, "producers": 16}
ADD = "XADD s * job {i:j0}"

# A job's life in a queue that is built from scripts: add, take, finish.
JOB_SCRIPTS = ["""
local q, options = KEYS[1], cjson.decode(ARGV[2])
local id = redis.call('INCR', q .. ':id')
redis.call('HMSET', q .. ':' .. id, 'name', 'send', 'data', ARGV[1], 'opts', cjson.encode(options),
           'timestamp', ARGV[3], 'delay', options.delay or 0, 'priority', options.priority or 0)
if redis.call('HEXISTS', q .. ':meta', 'paused') == 0 then redis.call('LPUSH', q .. ':wait', id) end
redis.call('ZADD', q .. ':marker', 0, '0')
redis.call('XADD', q .. ':events', 'MAXLEN', '~', 1000, '*', 'event', 'waiting', 'jobId', id)
return id""", """
local q, now = KEYS[1], tonumber(ARGV[1])
for _, due in ipairs(redis.call('ZRANGEBYSCORE', q .. ':delayed', 0, now, 'LIMIT', 0, 1000)) do
    redis.call('LPUSH', q .. ':wait', due)
end
local id = redis.call('RPOPLPUSH', q .. ':wait', q .. ':active')
local job = q .. ':' .. id
redis.call('SET', job .. ':lock', ARGV[2], 'PX', 30000)
redis.call('XADD', q .. ':events', 'MAXLEN', '~', 1000, '*', 'event', 'active', 'jobId', id, 'prev', 'waiting')
redis.call('HSET', job, 'processedOn', now)
redis.call('HINCRBY', job, 'attempts', 1)
return {redis.call('HGETALL', job), redis.call('HGET', job, 'data')}""", """
local q, now, id = KEYS[1], tonumber(ARGV[1]), redis.call('LINDEX', KEYS[1] .. ':active', -1)
local job = q .. ':' .. id
if redis.call('GET', job .. ':lock') ~= ARGV[2] then return redis.error_reply('lock lost') end
redis.call('DEL', job .. ':lock')
redis.call('LREM', q .. ':active', -1, id)
redis.call('ZADD', q .. ':completed', now, id)
redis.call('HMSET', job, 'returnvalue', cmsgpack.pack({ok = true, at = now}), 'finishedOn', now)
for _, old in ipairs(redis.call('ZREVRANGE', q .. ':completed', 200, -1)) do redis.call('DEL', q .. ':' .. old) end
redis.call('ZREMRANGEBYRANK', q .. ':completed', 0, -201)
redis.call('XADD', q .. ':events', 'MAXLEN', '~', 1000, '*', 'event', 'completed', 'jobId', id, 'prev', 'active')
return 'done'"""]


def jobs_in(s: Server) -> list[Any]:
    return [s.call("XLEN", "s"), s.call("XREVRANGE", "s", "+", "-", "COUNT", 100)]


def check_after_kill(s: Server, total: int) -> None:
    tail = jobs_in(s)[1]
    s.kill()
    s.start()
    check("jobs after a kill", jobs_in(s), [total, tail])


def work(t: Trial, s: Server) -> Sample:
    s.create_group("g")
    result = s.timed("workers", n=t.scaled(300000), **CREW)
    check("XLEN", s.call("XLEN", "s"), result["ops"])
    s.check_pending("g", 0)
    return result


def wait_for_replica(s: Server) -> None:
    s.call("INCR", "marker")
    check("WAIT", s.call("WAIT", 1, 20000), 1)


@contextlib.contextmanager
def replicated(t: Trial) -> Iterator[tuple[Server, Server]]:
    with t.server("--repl-diskless-sync-delay", 0) as s, t.replica_of(s, on_both_cores=True) as replica:
        wait_until("the replica", lambda: "state=online" in s.call("INFO", "replication"), 30)
        wait_for_replica(s)
        yield s, replica


@fixture(
    ("jobs-stream", "k/cpu-s", "JSON jobs by XADD, XREADGROUP BLOCK, XACK; 16 producers, 64 workers, no pipeline"),
    ("jobs-list", "k/cpu-s", "the same by LPUSH and BRPOP"),
    ("jobs-replica", "k/cpu-s", "jobs-stream with a replica attached; the CPU time of both"),
    ("jobs-always", "k/s", "jobs-stream with appendfsync always, by the wall clock; checked after a kill"),
    ("one-always", "k/s", "XADD of JSON from one connection with appendfsync always, by the wall clock"),
    ("jobs-wait", "k/s", "XADD of JSON + WAIT 1 from 50 connections, by the wall clock"))
def jobs(t: Trial) -> None:
    if t.starts("jobs-stream"):
        with t.server() as s:
            t.record(work(t, s))
    if t.starts("jobs-list"):
        with t.server() as s:
            result = s.timed("workers", n=t.scaled(300000), lists=1, **CREW)
            check("LLEN", s.call("LLEN", "s"), 0)
            t.record(result)
    if t.starts("jobs-replica"):
        with replicated(t) as (s, replica):
            before = replica.settle()
            result = work(t, s)
            wait_for_replica(s)
            replica_cpu = replica.settle() - before
            check("the replica's jobs", jobs_in(replica), jobs_in(s))
            replica.check_pending("g", 0)
            t.record({**result, "value": 1 / (1 / result["value"] + replica_cpu * 1e3 / result["ops"])})
    if t.starts("jobs-always"):
        with t.server(*ALWAYS) as s:
            result = work(t, s)
            check_after_kill(s, result["ops"])
            s.check_pending("g", 0)
            t.record(by_wall(result))
    if t.starts("one-always"):
        with t.server(*ALWAYS) as s:
            result = s.timed("template", n=MILLION, command=ADD)
            check_after_kill(s, result["ops"])
            t.record(by_wall(result))
    if t.starts("jobs-wait"):
        with replicated(t) as (s, replica):
            result = s.timed("template", n=t.scaled(300000), conns=50, command=ADD + " ; WAIT 1 0", values="1,1",
                             last=",1")
            check("the replica's jobs", jobs_in(replica), [result["ops"], jobs_in(s)[1]])
            t.record(by_wall(result))


@fixture(
    ("jobs-script", "k/cpu-s", "JSON jobs through three scripts of 24 commands in all, 16 connections"))
def scripted_jobs(t: Trial) -> None:
    t.starts("jobs-script")
    now = "{i+1700000000000}"
    arguments = ["{i:j0} {i:j200} " + now, now + " {i:t36}", now + " {i:t36}"]
    with t.server() as s:
        cycle = " ; ".join(f"EVALSHA {s.call('SCRIPT', 'LOAD', script)} 1 q{{c}} {words}"
                           for script, words in zip(JOB_SCRIPTS, arguments))
        result = s.timed("template", n=t.scaled(300000), conns=16, command=cycle, values="1,17,1", last=",{i:j0},done")
        added = [int(s.call("GET", f"q{c}:id")) for c in range(16)]
        check("jobs added", sum(added), result["ops"])
        check("jobs kept", [s.call("ZCARD", f"q{c}:completed") for c in range(16)], [min(a, 200) for a in added])
        t.record(result)

"""What `confirm-replicas 1` costs a master with one replica."""
from __future__ import annotations

import contextlib
from typing import Any, Iterator

from jobs import ADD, jobs_in, replicated, wait_for_replica
from server import ErrorReply, Server, by_wall, check, wait_until
from trial import MILLION, Trial, fixture

AND_WAIT: dict[str, Any] = {"command": ADD + " ; WAIT 1 0", "values": "1,1", "last": ",1"}


@contextlib.contextmanager
def pair(t: Trial, confirms: bool) -> Iterator[tuple[Server, Server, bool]]:
    """A master, its replica, and whether they confirm writes, which a peer cannot."""
    with replicated(t) as (s, replica):
        try:
            for node in (replica, s) if confirms else ():
                node.call("CONFIG", "SET", "confirm-replicas", 1)
        except ErrorReply:
            confirms = False
        if confirms:
            wait_until("both to count", lambda: s.call("INFO", "replication").count("state=counting") == 2)
        yield s, replica, confirms


@fixture(("xadd-unconfirmed", "k/s", "xadd-p64 with a replica, by the wall clock"),
         ("xadd-confirmed", "k/s", "the same with confirm-replicas 1"),
         ("one-wait", "k/s", "XADD of JSON + WAIT 1 from one connection, by the wall clock"),
         ("one-confirmed", "k/s", "XADD of JSON from one connection with confirm-replicas 1"), own=True)
def against_itself(t: Trial) -> None:
    for name in "xadd-unconfirmed", "xadd-confirmed", "one-wait", "one-confirmed":
        if t.starts(name):
            with pair(t, name.endswith("-confirmed")) as (s, replica, confirms):
                check("confirm-replicas", confirms, name.endswith("-confirmed"))
                if name.startswith("xadd"):
                    result = s.timed("xadd", n=t.scaled(MILLION), conns=50, depth=64)
                else:
                    result = s.timed("template", n=t.scaled(MILLION), **({"command": ADD} if confirms else AND_WAIT))
                if not confirms:
                    wait_for_replica(s)
                check("the replica's entries", replica.call("XLEN", "s"), result["ops"])
                t.record(by_wall(result))


@fixture(("jobs-confirmed", "k/s", "XADD of JSON from 50 connections with confirm-replicas 1; on a peer, with WAIT 1"))
def against_wait(t: Trial) -> None:
    t.starts("jobs-confirmed")
    with pair(t, True) as (s, replica, confirms):
        result = s.timed("template", n=t.scaled(300000), conns=50, **({"command": ADD} if confirms else AND_WAIT))
        check("the replica's jobs", jobs_in(replica), [result["ops"], jobs_in(s)[1]])
        t.record(by_wall(result))

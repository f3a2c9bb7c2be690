"""Clients that know nothing of failovers, what they were told, and whether that was true.

Each node has its own, which never give up on it. So whatever a node would confirm or show, it is asked to."""
from __future__ import annotations

import asyncio
import itertools
from collections import Counter
from typing import Awaitable, Callable

from talk import NO_ANSWER, Connection, until

Entry = tuple[str, str]  # its ID and its job, which is unique: two masters may give out the same ID
PACE_SECONDS, RETRY_SECONDS = 0.04, 0.15


def id_order(entry_id: str) -> list[int]:
    return [int(part) for part in entry_id.split("-")]


async def state_of(ask: Connection) -> tuple[set[Entry], set[str], str]:
    """The entries, the pending IDs, and the group's last ID."""
    if not await ask("EXISTS", "jobs"):
        return set(), set(), "0-0"
    entries, pending, groups = await ask.pipeline(
        ("XRANGE", "jobs", "-", "+"), ("XPENDING", "jobs", "workers", "-", "+", 10**9), ("XINFO", "GROUPS", "jobs"))
    return ({(entry_id, fields[1]) for entry_id, fields in entries}, {row[0] for row in pending},
            groups[0][groups[0].index("last-delivered-id") + 1])


class Clients:
    def __init__(self, hosts: list[str]) -> None:
        self.jobs = itertools.count()
        self.confirmed: set[Entry] = set()
        self.confirmed_by: Counter[str] = Counter()
        self.seen: set[Entry] = set()
        self.deliveries: Counter[Entry] = Counter()
        self.left_pending: set[Entry] = set()
        self.acknowledged: set[Entry] = set()
        self.is_running = True
        self.tasks = [asyncio.create_task(self.repeat(step, Connection(host)))
                      for host in hosts for step in (self.produce, self.consume, self.read)]

    async def repeat(self, step: Callable[[Connection], Awaitable[None]], ask: Connection) -> None:
        while self.is_running:
            try:
                await step(ask)
                await asyncio.sleep(PACE_SECONDS)
            except NO_ANSWER as error:
                if "NOGROUP" in str(error):
                    await asyncio.gather(ask("XGROUP", "CREATE", "jobs", "workers", 0, "MKSTREAM"),
                                         return_exceptions=True)
                await asyncio.sleep(RETRY_SECONDS)
        ask.close()

    async def produce(self, ask: Connection) -> None:
        jobs = [str(next(self.jobs)) for _ in range(3)]
        ids = await ask.pipeline(*(("XADD", "jobs", "*", "job", job) for job in jobs))
        self.confirmed.update(zip(ids, jobs))
        self.confirmed_by[ask.host] += 1

    async def consume(self, ask: Connection) -> None:
        reply = await ask("XREADGROUP", "GROUP", "workers", ask.host, "COUNT", 50, "BLOCK", 200, "STREAMS", "jobs", ">")
        entries = [(entry_id, fields[1]) for entry_id, fields in reply[0][1]] if reply else []
        self.seen.update(entries)
        self.deliveries.update(entries)
        self.left_pending.update(entries[:1])
        done = entries[1:]
        if done and await ask("XACK", "jobs", "workers", *(entry_id for entry_id, _ in done)) == len(done):
            self.acknowledged.update(done)

    async def read(self, ask: Connection) -> None:
        """A replica shows what it has, so only what a master shows is held against it."""
        replies = await ask.pipeline(("MULTI",), ("ROLE",), ("XREVRANGE", "jobs", "+", "-", "COUNT", 3), ("EXEC",))
        role, entries = replies[-1]
        if role[0] == "master" and isinstance(entries, list):
            self.seen.update((entry_id, fields[1]) for entry_id, fields in entries)
        await asyncio.sleep(RETRY_SECONDS)

    async def until_confirmed_by(self, hosts: list[str]) -> None:
        def count() -> int:
            return sum(self.confirmed_by[host] for host in hosts)

        async def has_grown() -> bool:
            return count() >= goal

        goal = count() + 3 * len(hosts) + 3  # more than can be on their way
        await until(f"writes go on at {' or '.join(hosts)}", has_grown)

    async def stop(self) -> None:
        self.is_running = False
        await asyncio.gather(*self.tasks)

    async def losses(self, master: Connection) -> dict[str, int]:
        entries, pending, last_id = await state_of(master)

        def is_delivered(entry: Entry) -> bool:
            return entry in entries and id_order(entry[0]) <= id_order(last_id)

        counts = {
            "confirmed entries lost": len(self.confirmed - entries),
            "entries seen that vanished": len(self.seen - entries),
            "acknowledgements undone": sum(not is_delivered(e) or e[0] in pending for e in self.acknowledged),
            "deliveries undone": sum(not is_delivered(e) or e[0] not in pending for e in self.left_pending),
            "entries delivered twice": sum(count > 1 for count in self.deliveries.values()),
            "entries stored twice": len(entries) - len({job for _, job in entries}),
        }
        return {what: count for what, count in counts.items() if count}

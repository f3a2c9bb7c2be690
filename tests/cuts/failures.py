"""What goes wrong. Each failure begins with a whole shard, and the caller mends what it leaves broken."""
from __future__ import annotations

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass

from clients import Clients
from deployment import Deployment, Process
from talk import NO_ANSWER, until


@dataclass
class Scene:
    shard: Deployment
    clients: Clients
    dice: random.Random
    master: Process
    replicas: list[Process]

    async def writes_go_on(self, *nodes: Process) -> None:
        await self.clients.until_confirmed_by([node.host for node in nodes])

    async def while_promotion_is_tried(self, replica: Process) -> None:
        """With the setting, the replica has to wait for others. Without, it is promoted."""
        async def is_tried() -> bool:
            info = await replica.ask("INFO", "replication")
            return "role:master" in info or "confirm_takeover:asking" in info

        await until(f"{replica.host} is elected", is_tried)
        await asyncio.sleep(self.dice.uniform(0.5, 2))


def note(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", flush=True)


async def master_cut_off(s: Scene) -> None:
    s.shard.isolate(s.master)
    await s.writes_go_on(*s.replicas)


async def cut_off_with_replica(s: Scene) -> None:
    s.shard.isolate(s.master, s.replicas[0])
    await s.while_promotion_is_tried(s.replicas[1])


async def only_stale_replica(s: Scene) -> None:
    stale, ahead = s.replicas
    s.shard.network.cut([s.master], [stale])
    await s.writes_go_on(s.master)
    s.shard.isolate(ahead)
    s.master.kill()
    await s.while_promotion_is_tried(stale)
    s.shard.network.heal()
    await s.writes_go_on(stale, ahead)


async def restart_empty(s: Scene) -> None:
    s.master.wipe()
    s.master.revive()
    await s.writes_go_on(*s.shard.nodes)


async def ordered_failover(s: Scene) -> None:
    async def has_moved() -> bool:
        if (await s.master.ask("ROLE"))[0] != "master":
            return True
        await s.shard.order_failover(s.replicas[0])
        await asyncio.sleep(2)
        return False

    await until("the master has handed over", has_moved)
    await s.writes_go_on(*s.replicas)


async def master_frozen(s: Scene) -> None:
    s.master.freeze()
    await s.writes_go_on(*s.replicas)


async def mixed(s: Scene) -> None:
    """Faults on top of each other. Only one node loses its data, as the promise demands."""
    shard, dice = s.shard, s.dice
    loser = dice.choice([s.master, *shard.nodes])
    for _ in range(dice.randint(4, 9)):
        victim = dice.choice([s.master, *shard.nodes, *shard.everyone])
        some = dice.sample([p for p in shard.everyone if p is not victim], dice.randint(1, 3))
        fault = dice.choice("isolate split cut mute freeze kill restart wipe order heal mend".split())
        if fault == "wipe" or (fault in ("kill", "restart") and not shard.persists and victim in shard.nodes):
            victim = loser
        note(f"{fault} {victim.host} ({' '.join(p.host for p in some)})")
        if fault == "isolate":
            shard.isolate(victim)
        elif fault == "split":
            shard.isolate(victim, *some[:2])
        elif fault == "cut":
            shard.network.cut([victim], some)
        elif fault == "mute":
            shard.network.drop([victim], some)
        elif fault == "freeze":
            victim.freeze()
        elif fault == "kill":
            victim.kill()
        elif fault in ("restart", "wipe"):
            (victim.wipe if fault == "wipe" else victim.kill)()
            victim.revive()
        elif fault == "order":
            with contextlib.suppress(*NO_ANSWER):
                await asyncio.wait_for(shard.order_failover(dice.choice(shard.nodes)), 1)
        elif fault == "heal":
            shard.network.heal()
        else:
            shard.mend()
        await asyncio.sleep(dice.choice([0, 0.1, 0.5, 1.5, 3]))


FAILURES = {failure.__name__.replace("_", "-"): failure for failure in (
    master_cut_off, cut_off_with_replica, only_stale_replica, restart_empty, ordered_failover, master_frozen, mixed)}

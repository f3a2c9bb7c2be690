"""A master, two replicas and those who fail them over, each at an address of its own in this network namespace."""
from __future__ import annotations

import shutil
import signal
import subprocess
from pathlib import Path
from typing import Iterable

from talk import PORT, Connection, until

TETHER = ["setpriv", "--pdeathsig", "KILL"]


class Network:
    """Clients come from 127.0.0.1, which is never cut off."""

    def __init__(self) -> None:
        if subprocess.check_output(["ip", "link", "show", "up"]):
            raise SystemExit("This is not a fresh network namespace, so its packet filter is left alone.")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self.nft("add table ip cuts; add chain ip cuts arriving { type filter hook input priority 0; }")

    def nft(self, script: str) -> None:
        subprocess.run(["nft", script], check=True)

    def drop(self, senders: Iterable[Process], receivers: Iterable[Process]) -> None:
        sources, targets = (", ".join(p.host for p in side) for side in (senders, receivers))
        self.nft(f"add rule ip cuts arriving ip saddr {{ {sources} }} ip daddr {{ {targets} }} drop")

    def cut(self, some: list[Process], others: list[Process]) -> None:
        self.drop(some, others)
        self.drop(others, some)

    def heal(self) -> None:
        self.nft("flush chain ip cuts arriving")


class Process:
    def __init__(self, command: list[str], folder: Path, host: str, config: str) -> None:
        self.host, self.ask = host, Connection(host)
        self.data, self.log, config_file = folder / host, folder / f"{host}.log", folder / f"{host}.conf"
        self.command = [*TETHER, command[0], str(config_file), *command[1:]]
        config_file.write_text(f'bind {host}\nport {PORT}\nprotected-mode no\ndir "{self.data}"\n{config}\n')
        self.child: subprocess.Popen[bytes] | None = None
        self.revive()

    def revive(self) -> None:
        if self.child:
            self.child.send_signal(signal.SIGCONT)
            return
        self.data.mkdir(exist_ok=True)
        with self.log.open("a") as log:
            # In our process group, the kernel would wake a frozen server when the shell that started us ends.
            self.child = subprocess.Popen(self.command, stdout=log, stderr=log, start_new_session=True)

    def has_died(self) -> bool:
        return self.child is not None and self.child.poll() is not None

    def freeze(self) -> None:
        if self.child:
            self.child.send_signal(signal.SIGSTOP)

    def kill(self) -> None:
        if self.child and not self.has_died():
            self.child.kill()
            self.child.wait()
            self.child = None
        self.ask.close()

    def wipe(self) -> None:
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)


class Deployment:
    """`nodes` hold the data, and the first begins as the master. `voters` elect."""

    nodes: list[Process]
    voters: list[Process]

    def __init__(self, confirms: bool, persists: bool) -> None:
        self.network, self.confirms, self.persists = Network(), confirms, persists
        self.node_config = (f'confirm-replicas {int(confirms)}\nconfirm-timeout 2s\nsave ""\n'
                            f'appendonly {"yes" if persists else "no"}\nrepl-diskless-sync-delay 0\n')

    @property
    def everyone(self) -> list[Process]:
        return self.nodes + self.voters

    def isolate(self, *some: Process) -> None:
        self.network.cut(list(some), [p for p in self.everyone if p not in some])

    def mend(self) -> None:
        self.network.heal()
        for process in self.everyone:
            process.revive()

    async def whole_master(self) -> Process | None:
        """The master, if both replicas follow it and the voters know all that."""
        infos = {node: await node.ask("INFO", "replication") for node in self.nodes}
        masters = [node for node in self.nodes if "role:master" in infos[node]]
        if len(masters) != 1 or infos[masters[0]].count("state=online") != 2:
            return None
        if sum("master_link_status:up" in info for info in infos.values()) != 2:
            return None
        if self.confirms and not all(info.count("state=counting") == 3 and "confirm_watched:1" in info
                                     for info in infos.values()):
            return None
        return masters[0] if all([await self.knows(voter, masters[0]) for voter in self.voters]) else None

    async def form(self) -> None:
        await until("the shard has formed", self.whole_master)

    async def knows(self, voter: Process, master: Process) -> bool:
        raise NotImplementedError

    async def order_failover(self, successor: Process) -> object:
        raise NotImplementedError


class UnderSentinels(Deployment):
    def __init__(self, server: str, folder: Path, confirms: bool, persists: bool) -> None:
        super().__init__(confirms, persists)
        self.nodes = [Process([server], folder, f"127.0.1.{n}",
                              self.node_config + (f"replicaof 127.0.1.1 {PORT}" if n > 1 else "")) for n in (1, 2, 3)]
        self.voters = []
        self.server, self.folder = server, folder

    async def form(self) -> None:
        async def has_replicas() -> bool:
            return bool((await self.nodes[0].ask("INFO", "replication")).count("state=online") == 2)

        # Sentinels that start earlier learn of the replicas only ten seconds later.
        await until("the replicas are online", has_replicas)
        config = (f"sentinel monitor jobs 127.0.1.1 {PORT} 2\nsentinel down-after-milliseconds jobs 1000\n"
                  "sentinel failover-timeout jobs 3000")
        self.voters = [Process([self.server, "--sentinel"], self.folder, f"127.0.2.{n}", config) for n in (1, 2, 3)]
        await super().form()

    async def knows(self, voter: Process, master: Process) -> bool:
        return f"status=ok,address={master.host}:{PORT},slaves=2,sentinels=3" in await voter.ask("INFO", "sentinel")

    async def order_failover(self, successor: Process) -> object:
        return await self.voters[self.nodes.index(successor)].ask("SENTINEL", "FAILOVER", "jobs")


class InCluster(Deployment):
    """The voters are two more masters, with one slot each."""

    def __init__(self, server: str, folder: Path, confirms: bool, persists: bool) -> None:
        super().__init__(confirms, persists)

        def start(host: str, config: str) -> Process:
            return Process([server], folder, host, f'{config}cluster-enabled yes\ncluster-node-timeout 1500\n'
                           f'cluster-config-file "{folder}/{host}.nodes"\ncluster-allow-replica-migration no\n'
                           'cluster-replica-validity-factor 0')

        self.nodes = [start(f"127.0.1.{n}", self.node_config) for n in (1, 2, 3)]
        self.voters = [start(f"127.0.2.{n}", 'save ""\n') for n in (1, 2)]

    async def form(self) -> None:
        master = self.nodes[0]
        for epoch, process in enumerate(self.everyone, 1):
            await until("a node is up", lambda: process.ask("CLUSTER", "SET-CONFIG-EPOCH", epoch))
        await master.ask("CLUSTER", "ADDSLOTSRANGE", 2, 16383)
        for slot, voter in enumerate(self.voters):
            await voter.ask("CLUSTER", "ADDSLOTS", slot)
        for process in self.everyone[1:]:
            await process.ask("CLUSTER", "MEET", master.host, PORT)
        master_id = await master.ask("CLUSTER", "MYID")
        for replica in self.nodes[1:]:
            await until("a replica knows its master", lambda: replica.ask("CLUSTER", "REPLICATE", master_id))
        await super().form()

    async def knows(self, voter: Process, master: Process) -> bool:
        master_id = await master.ask("CLUSTER", "MYID")
        views = [await process.ask("CLUSTER", "NODES") for process in (voter, *self.nodes)]
        return all(view.count(f"slave {master_id}") == 2 and view.count(" connected") == 5 and "fail" not in view
                   for view in views)

    async def order_failover(self, successor: Process) -> object:
        return await successor.ask("CLUSTER", "FAILOVER")

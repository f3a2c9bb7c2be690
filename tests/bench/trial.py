"""Workloads, and one round of a fixture on one binary. The workloads of a fixture share a server and its data."""
from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from server import Rig, Sample, Server

MILLION = 1_000_000

# unit: (higher is better, what the figure in brackets is)
UNITS = {"k/cpu-s": (True, "wall"), "k/s": (True, "per cpu-s"), "bytes": (False, "used_memory"),
         "cpu-ms": (False, "wall"), "ms": (False, "command"), "k/busy-s": (True, "per cpu-s"),
         "MB": (False, "seconds"), "wall-ms": (False, "cpu")}


class Trial:
    def __init__(self, rig: Rig, binary: str, wanted: list[str]) -> None:
        self.rig, self.binary, self.wanted = rig, binary, wanted
        self.results: dict[str, Sample] = {}
        self.current: str | None = None

    def server(self, *flags: object, on_both_cores: bool = False) -> Server:
        cores = {self.rig.server_cpu, self.rig.generator_cpu} if on_both_cores else {self.rig.server_cpu}
        return Server(self.rig, self.binary, flags, cores)

    def replica_of(self, master: Server, on_both_cores: bool = False) -> Server:
        """It shares the generator's core."""
        cores = {self.rig.server_cpu, self.rig.generator_cpu} if on_both_cores else {self.rig.generator_cpu}
        return Server(self.rig, self.binary, ("--replicaof", "127.0.0.1", master.port), cores)

    def scaled(self, count: int) -> int:
        return max(1000, int(count * self.rig.scale))

    def wants(self, *names: str) -> bool:
        return any(name in self.wanted for name in names)

    def starts(self, name: str) -> bool:
        """Whether the workload is wanted. If so, a failure from here on is laid to it."""
        self.current = name if name in self.wanted else None
        return self.current is not None

    def record(self, result: Sample, name: str | None = None) -> None:
        """Call once every check of the workload has passed."""
        name = name or self.current
        if name and name in self.wanted:
            self.results[name] = result
        self.current = None


Fixture = Callable[[Trial], None]


@dataclass
class Workload:
    fixture: Fixture
    unit: str
    description: str
    # It compares Freshet with itself, so the peers do not run it.
    own: bool
    # It is slow, and gives the same figure each time, so only the first round runs it.
    once: bool


WORKLOADS: dict[str, Workload] = {}


def fixture(*rows: tuple[str, str, str], own: bool = False, once: bool = False) -> Callable[[Fixture], Fixture]:
    """Declare the workloads that a function measures, each as (name, unit, description)."""
    def declare(function: Fixture) -> Fixture:
        for name, unit, description in rows:
            WORKLOADS[name] = Workload(function, unit, description, own, once)
        return function
    return declare

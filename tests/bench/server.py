"""A server process under test, and the means to load and measure it."""
from __future__ import annotations

import contextlib
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from typing import Any, Callable

# `value` is the figure that is compared, and `beside` the one shown in brackets.
Sample = dict[str, Any]

TICK = os.sysconf("SC_CLK_TCK")


@dataclass
class Rig:
    """What every run shares."""

    temp: str
    loadgen: str
    server_cpu: int
    generator_cpu: int
    scale: float
    seconds: float


class Wrong(Exception):
    """The server gave a wrong answer, or none."""


class ErrorReply(Wrong):
    pass


def check(what: str, got: object, expected: object) -> None:
    if got != expected:
        raise Wrong(f"{what}: got {got!r:.200}, expected {expected!r:.200}")


def wait_until(what: str, condition: Callable[[], bool], seconds: float = 10) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Wrong(f"waited {seconds} s for {what}")
        time.sleep(0.01)


def by_wall(result: Sample) -> Sample:
    return {**result, "value": result["beside"], "beside": result["value"]}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Client:
    def __init__(self, port: int) -> None:
        self.sock = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.sock.makefile("rb")

    def close(self) -> None:
        self.file.close()
        self.sock.close()

    def send(self, *args: object) -> None:
        words = [str(a).encode() for a in args]
        self.sock.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))

    def read(self) -> Any:
        line = self.file.readline().decode("latin-1")
        kind, rest = line[:1], line[1:-2]
        if kind == "+":
            return rest
        if kind == "-":
            raise ErrorReply(rest)
        if kind == ":":
            return int(rest)
        if kind == "$":
            return None if rest == "-1" else self.file.read(int(rest) + 2)[:-2].decode("latin-1")
        if kind == "*":
            return None if rest == "-1" else [self.read() for _ in range(int(rest))]
        raise Wrong(f"not a reply: {line!r}" if line else "the server closed the connection")

    def __call__(self, *args: object) -> Any:
        self.send(*args)
        return self.read()


AS_CLUSTER = "cluster:"  # before a binary's path: run it as a cluster of one node


class Server:
    """One process in an empty directory, pinned to its cores."""

    proc: subprocess.Popen[bytes]

    def __init__(self, rig: Rig, binary: str, flags: tuple[object, ...], cores: set[int]) -> None:
        self.rig, self.flags, self.cores = rig, [str(flag) for flag in flags], cores
        self.binary = binary.removeprefix(AS_CLUSTER)
        self.is_cluster = binary != self.binary and "--replicaof" not in flags
        if self.is_cluster:
            self.flags += ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
        self.client: Client | None = None
        self.dir = tempfile.mkdtemp(dir=rig.temp)
        self.port = 0

    def __enter__(self) -> Server:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.dir)

    def call(self, *args: object) -> Any:
        self.client = self.client or Client(self.port)
        return self.client(*args)

    def start(self, poll: float = 0.005) -> float:
        """Start the process; return the wall time until it serves."""
        self.port = free_port()
        began = time.monotonic()
        with open(os.path.join(self.dir, "log"), "w+", errors="replace") as log:
            self.proc = subprocess.Popen(
                [self.binary, "--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.dir, "--save", "",
                 *self.flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                preexec_fn=lambda: os.sched_setaffinity(0, self.cores))
            while time.monotonic() < began + 300 and self.proc.poll() is None:
                try:
                    self.call("DBSIZE")
                    took = time.monotonic() - began
                    if self.is_cluster:
                        self.serve_all_slots()
                    return took
                except ConnectionRefusedError:
                    pass
                except ErrorReply as error:
                    if not str(error).startswith("LOADING"):
                        raise
                time.sleep(poll)
            log.seek(0)
            raise Wrong("did not start: " + log.read()[-300:])

    def serve_all_slots(self) -> None:
        if not self.call("CLUSTER", "SLOTS"):
            self.call("CLUSTER", "ADDSLOTS", *range(16384))
        wait_until("the cluster to be up", lambda: "cluster_state:ok" in self.call("CLUSTER", "INFO"))

    def kill(self) -> None:
        if self.client:
            self.client.close()
            self.client = None
        if hasattr(self, "proc"):
            self.proc.kill()
            self.proc.wait()

    def field(self, section: str, name: str) -> str:
        lines = self.call("INFO", section).splitlines()
        return str(dict(line.split(":", 1) for line in lines if ":" in line)[name])

    def info(self, section: str, name: str) -> int:
        return int(self.field(section, name))

    def cpu(self) -> float:
        """Seconds of user and system time, in all threads and reaped children. The process's CPU clock is the counter
        behind utime + stime in /proc, read in nanoseconds instead of 10 ms ticks."""
        with open(f"/proc/{self.proc.pid}/stat") as f:
            stat = f.read().rpartition(")")[2].split()
        return time.clock_gettime((~self.proc.pid << 3) | 2) + (int(stat[13]) + int(stat[14])) / TICK

    def thread_cpu(self) -> dict[str, float]:
        """Seconds that each thread has run."""
        times = {}
        for thread in os.listdir(f"/proc/{self.proc.pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{self.proc.pid}/task/{thread}/schedstat") as f:
                times[thread] = int(f.read().split()[0]) / 1e9
        return times

    def settle(self) -> float:
        """CPU time once the server is quiet, so that deferred work is charged too."""
        now = before = self.cpu()
        for _ in range(100):
            time.sleep(0.03)
            now = self.cpu()
            if now - before < 0.001:
                break
            before = now
        return now

    def memory(self) -> tuple[int, int]:
        """RSS and used_memory."""
        self.settle()
        with open(f"/proc/{self.proc.pid}/smaps_rollup") as f:
            rss = next(int(line.split()[1]) for line in f if line.startswith("Rss:")) * 1024
        return rss, self.info("memory", "used_memory")

    def has(self, *command: object) -> bool:
        try:
            self.call(*command)
        except ErrorReply as error:
            return str(error).startswith("NOGROUP")
        return True

    def load(self, mode: str, when_ready: Callable[[], None] | None = None, **params: Any) -> Sample:
        """Run the generator: thousands of operations per second of server CPU, and by the wall clock. `tls` names
        a TLS port to load instead."""
        argv = [self.rig.loadgen, str(params.get("tls", self.port)), mode] + [f"{k}={v}" for k, v in params.items()]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as gen:
            def reached(word: str) -> list[str]:
                assert gen.stdout and gen.stderr
                line = gen.stdout.readline().split()
                if line[:1] != [word]:
                    raise Wrong(f"{mode}: {gen.stderr.read().strip() or 'the generator timed out or died'}")
                return line[1:]

            try:
                reached("ready")
                if when_ready:
                    when_ready()
                before, threads = self.settle(), self.thread_cpu()
                print(file=gen.stdin, flush=True)
                ops, wall, own_cpu, worst = map(float, reached("done"))
                cpu = self.settle() - before
                shares = [(now - threads.get(thread, 0)) / cpu for thread, now in self.thread_cpu().items()]
                print(file=gen.stdin, flush=True)
                reached("ok")
            finally:
                gen.kill()
        return {"value": ops / cpu / 1e3, "beside": ops / wall / 1e3, "ops": int(ops), "worst_ms": worst * 1e3,
                "generator_bound": own_cpu > cpu, "thread_shares": shares}

    def timed(self, mode: str, **params: Any) -> Sample:
        """A load that also ends when its time is up."""
        return self.load(mode, limit_ms=int(self.rig.seconds * 1000), **params)

    def grow(self, items: int, mode: str, **params: Any) -> tuple[Sample, Sample]:
        """A load's speed, and the bytes per item that it adds."""
        before = self.memory()
        params.setdefault("n", items)
        return self.load(mode, **params), self.growth(before, items)

    def growth(self, before: tuple[int, int], items: int) -> Sample:
        after = self.memory()
        return {"value": (after[0] - before[0]) / items, "beside": (after[1] - before[1]) / items}

    def create_group(self, name: str) -> None:
        check("XGROUP CREATE", self.call("XGROUP", "CREATE", "s", name, "0", "MKSTREAM"), "OK")

    def check_pending(self, group: str, total: int, owner: str | None = None) -> None:
        summary = self.call("XPENDING", "s", group)
        check("XPENDING total", summary[0], total)
        if owner:
            check("XPENDING owners", summary[3], [[owner, str(total)]])

    def stall(self, command: list[object], expected: object, watched: Server | None = None) -> Sample:
        """Worst PING from another connection, here or to `watched`, while a command and its aftermath run."""
        worst, took = 0.0, None
        with contextlib.closing(Client((watched or self).port)) as other:
            assert self.client
            check("PING", other("PING"), "PONG")
            mark_cpu = self.settle()
            began = mark = time.monotonic()
            self.client.send(*command)
            while True:
                sent = time.monotonic()
                check("PING", other("PING"), "PONG")
                now = time.monotonic()
                worst = max(worst, now - sent)
                if took is None and select.select([self.client.sock], [], [], 0)[0]:
                    check(str(command[0]), self.client.read(), expected)
                    took = now - began
                if now > began + 60:
                    raise Wrong(f"{command[0]}: still busy after 60 s")
                if now > mark + 0.2:
                    cpu = self.cpu()
                    if took is not None and cpu - mark_cpu < 0.1 * (now - mark):
                        return {"value": worst * 1e3, "beside": took * 1e3}
                    mark, mark_cpu = now, cpu
                time.sleep(0.001)

    def check_freed(self, before: int) -> None:
        wait_until("used_memory to halve", lambda: self.info("memory", "used_memory") <= before / 2)

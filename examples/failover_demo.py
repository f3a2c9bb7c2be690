#!/usr/bin/env python3
"""Shows what a failover costs a producer, without and with `confirm-replicas 1`.

usage: failover_demo.py SERVER. All is on loopback. The other nodes reach the master through a relay, which is cut."""
from __future__ import annotations

import contextlib
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from typing import Callable

HOST, ORDERS = "127.0.0.1", 2000


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def cli(port: int, *words: str) -> str:
    return subprocess.run(["redis-cli", "-p", str(port), *words], capture_output=True, text=True).stdout


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"demo: timed out waiting until {what}")
        time.sleep(0.1)


class Relay:
    def __init__(self) -> None:
        self.listener = socket.create_server((HOST, 0))
        self.port, self.is_cut = self.listener.getsockname()[1], False

    def lead_to(self, target: int) -> None:
        def accept() -> None:
            while True:
                threading.Thread(target=self.carry, args=(self.listener.accept()[0], target), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def carry(self, near: socket.socket, target: int) -> None:
        with contextlib.suppress(OSError), near, socket.create_connection((HOST, target)) as far:
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if not self.is_cut:
                    (far if source is near else near).sendall(data)


def produce(port: int, orders: range) -> list[int]:
    """The orders that the server confirmed, up to the first that it did not."""
    confirmed = []
    with socket.create_connection((HOST, port)) as connection, connection.makefile("rb") as replies:
        for order in orders:
            connection.sendall(b"XADD orders * order %d\r\n" % order)
            if not replies.readline().startswith(b"$"):
                break
            replies.readline()
            confirmed.append(order)
    return confirmed


def play(server: str, replicas: int, cleanup: contextlib.ExitStack) -> None:
    def start(config: str, *flags: str) -> int:
        port, folder = free_port(), cleanup.enter_context(tempfile.TemporaryDirectory())
        with open(f"{folder}/conf", "w") as file:
            file.write(f'bind {HOST}\nport {port}\ndir "{folder}"\nlogfile log\n{config}\n')
        process = cleanup.enter_context(subprocess.Popen([server, file.name, *flags]))
        cleanup.callback(process.kill)
        wait_until("a server is up", lambda: "PONG" in cli(port, "PING"))
        return port

    relay = Relay()
    common = f'save ""\nrepl-diskless-sync-delay 0\nconfirm-replicas {replicas}\n'
    old = start(f"{common}replica-announce-port {relay.port}")
    relay.lead_to(old)
    followers = [start(f"{common}replicaof {HOST} {relay.port}") for _ in range(2)]
    wait_until("the replicas are online", lambda: cli(old, "INFO", "replication").count("state=online") == 2)
    watch = f"sentinel monitor shop {HOST} {relay.port} 2\nsentinel down-after-milliseconds shop 1000\n"
    sentinels = [start(f"{watch}sentinel failover-timeout shop 3000", "--sentinel") for _ in range(3)]
    wait_until("the Sentinels have met", lambda: all("slaves=2,sentinels=3" in cli(s, "INFO") for s in sentinels))

    confirmed = produce(old, range(ORDERS // 2))
    relay.is_cut = True
    confirmed += produce(old, range(len(confirmed), ORDERS))

    def master() -> int:
        return int(cli(sentinels[0], "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "shop").split()[1])

    wait_until("a replica has taken over", lambda: master() in followers and cli(master(), "SET", "up", "1") == "OK\n")
    confirmed += produce(master(), range(len(confirmed), ORDERS))
    stored = {int(order) for order in cli(master(), "XRANGE", "orders", "-", "+").split()[2::3]}
    print(f"{f'confirm-replicas {replicas}':40} {len(confirmed):9} {len(stored):6} {len(set(confirmed) - stored):5}")


if __name__ == "__main__":
    print(f"A producer adds {ORDERS} orders. Halfway, the master is cut off from its two replicas and three Sentinels,")
    print("but not from the producer, which sends what was not confirmed to the new master.\n")
    print(f"{'setting':40} confirmed stored  lost", flush=True)
    for count in 0, 1:
        with contextlib.ExitStack() as stack:
            play(sys.argv[1], count, stack)

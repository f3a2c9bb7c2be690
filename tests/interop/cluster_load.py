"""Adds, reads and acknowledges entries in a cluster until stdin ends, then checks that nothing confirmed was lost.

Usage: cluster_load.py PORT... It follows redirections itself, so that it knows which requests have no answer."""

import binascii
import select
import socket
import sys
import time
from typing import Any, BinaryIO

STREAMS = ["{a}jobs", "{b}jobs", "{c}jobs", "{d}jobs", "{e}jobs", "{f}jobs"]
PASSING_ERRORS = ("CLUSTERDOWN", "TRYAGAIN", "LOADING", "UNBLOCKED", "READONLY")


class Refusal(Exception):
    pass


def read_reply(link: BinaryIO) -> Any:
    line = link.readline().decode()
    if not line.endswith("\r\n"):
        raise ConnectionError
    mark, text = line[0], line[1:-2]
    if mark == "-":
        raise Refusal(text)
    if mark == "*":
        return [read_reply(link) for _ in range(int(text))]
    if mark == "$" and int(text) >= 0:
        return link.read(int(text) + 2)[:-2].decode()
    return text


class Cluster:
    def __init__(self, ports: list[int]) -> None:
        self.ports = ports
        self.links: dict[int, Any] = {}
        self.owners: dict[int, int] = {}
        self.redirections = 0

    def exchange(self, port: int, *words: str) -> Any:
        try:
            if port not in self.links:
                self.links[port] = socket.create_connection(("127.0.0.1", port)).makefile("rwb")
            self.links[port].write(" ".join(words).encode() + b"\r\n")
            self.links[port].flush()
            return read_reply(self.links[port])
        except OSError:
            self.links.pop(port, None)
            raise

    def call(self, key: str, *words: str) -> Any:
        """Sends the request until it has an answer. One whose connection broke may so take effect twice."""
        slot = binascii.crc_hqx(key[1].encode(), 0) % 16384
        asked = 0
        for attempt in range(3000):
            port = asked or self.owners.get(slot, self.ports[attempt % len(self.ports)])
            try:
                if asked:
                    asked = 0
                    self.exchange(port, "ASKING")
                return self.exchange(port, *words)
            except OSError:
                self.owners.pop(slot, None)
            except Refusal as refusal:
                code, place = str(refusal).split()[0], str(refusal).split(":")[-1]
                if code == "MOVED":
                    self.owners[slot] = int(place)
                elif code == "ASK":
                    asked = int(place)
                elif code not in PASSING_ERRORS:
                    raise
                self.redirections += 1
            time.sleep(0.01 if attempt > 2 else 0)
        raise TimeoutError(words)


def main(cluster: Cluster) -> None:
    added: dict[str, set[str]] = {key: set() for key in STREAMS}
    kept: dict[str, set[str]] = {key: set() for key in STREAMS}
    acknowledged: dict[str, set[str]] = {key: set() for key in STREAMS}
    for key in STREAMS:
        cluster.call(key, "XGROUP", "CREATE", key, "g", "0", "MKSTREAM")
    print("running", flush=True)
    count = 0
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        count += 1
        key = STREAMS[count % len(STREAMS)]
        added[key].add(cluster.call(key, "XADD", key, "*", "n", str(count)))
        for _, entries in cluster.call(key, "XREADGROUP", "GROUP", "g", "ann", "STREAMS", key, ">"):
            for entry_id, fields in entries:
                assert entry_id not in kept[key] and entry_id not in acknowledged[key], f"{entry_id} came twice"
                if int(fields[1]) % 5 == 0:
                    kept[key].add(entry_id)
                else:
                    cluster.call(key, "XACK", key, "g", entry_id)
                    acknowledged[key].add(entry_id)

    for key in STREAMS:
        stored = {entry[0] for entry in cluster.call(key, "XRANGE", key, "-", "+")}
        pending = {entry[0] for entry in cluster.call(key, "XPENDING", key, "g", "-", "+", str(count))}
        assert added[key] <= stored, f"{key} lost the entries {added[key] - stored}"
        assert kept[key] <= pending, f"{key} lost the pending entries {kept[key] - pending}"
        assert not acknowledged[key] & pending, f"{key} has {acknowledged[key] & pending} pending again"
    print(f"whole: {count} entries, {cluster.redirections} redirections")


if __name__ == "__main__":
    main(Cluster([int(port) for port in sys.argv[1:]]))

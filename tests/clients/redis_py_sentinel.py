"""Writes through a failover. Every confirmed entry must be on the new master."""

import sys
import time

import redis
import redis.sentinel


def main(port: int) -> None:
    sentinel = redis.sentinel.Sentinel([("127.0.0.1", port)])
    master = sentinel.master_for("jobs")
    first = sentinel.discover_master("jobs")
    assert sentinel.slave_for("jobs").info()["role"] == "slave"

    confirmed = [master.xadd("stream", {"job": "first"})]
    redis.Redis("127.0.0.1", port).execute_command("SENTINEL", "FAILOVER", "jobs")
    after_move = 0
    while after_move < 100:
        try:
            confirmed.append(master.xadd("stream", {"job": "next"}))
            after_move += sentinel.discover_master("jobs") != first
        except redis.ConnectionError:
            time.sleep(0.01)

    assert master.info()["tcp_port"] != first[1]
    assert set(confirmed) <= {entry_id for entry_id, _ in master.xrange("stream")}


if __name__ == "__main__":
    main(int(sys.argv[1]))

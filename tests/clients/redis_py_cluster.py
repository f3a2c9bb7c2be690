"""Produces and consumes on three streams until stdin ends. Every job must be seen once, in order."""

import logging
import select
import sys

from redis.cluster import RedisCluster

STREAMS = ["{a}jobs", "{b}jobs", "{c}jobs"]


def main(port: int) -> None:
    logging.disable()  # it logs each redirection that it follows as an error
    client = RedisCluster(host="127.0.0.1", port=port, decode_responses=True)
    for key in STREAMS:
        client.xgroup_create(key, "workers", mkstream=True)
    print("running", flush=True)
    count = 0
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        count += 1
        key = STREAMS[count % len(STREAMS)]
        added = client.xadd(key, {"n": count})
        assert client.xreadgroup("workers", "alice", {key: ">"}, block=1000) == [[key, [(added, {"n": str(count)})]]]
        assert client.xack(key, "workers", added) == 1
        client.set(f"seen:{count}", count)
    assert sum(client.xlen(key) for key in STREAMS) == count
    assert client.mget_nonatomic([f"seen:{n + 1}" for n in range(count)]) == [str(n + 1) for n in range(count)]
    print("done", count)


if __name__ == "__main__":
    main(int(sys.argv[1]))

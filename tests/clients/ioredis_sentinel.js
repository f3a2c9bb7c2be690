// Writes through a failover. Every confirmed entry must be on the new master.
import assert from "node:assert/strict";
import Redis from "ioredis";

const address = { host: "127.0.0.1", port: Number(process.argv[2]) };
const sentinel = new Redis(address);
const master = new Redis({ sentinels: [address], name: "jobs", failoverDetector: true });
const replica = new Redis({ sentinels: [address], name: "jobs", role: "slave" });
assert.equal((await replica.role())[0], "slave");
replica.disconnect();

const masterPort = async () => (await master.info("server")).match(/tcp_port:(\d+)/)[1];
const first = await masterPort();
const confirmed = [];
await sentinel.call("SENTINEL", "FAILOVER", "jobs");
for (let afterMove = 0; afterMove < 100; afterMove += (await masterPort()) !== first) {
  confirmed.push(await master.xadd("stream", "*", "job", "next"));
}

const stored = new Set((await master.xrange("stream", "-", "+")).map(([id]) => id));
assert.deepEqual(confirmed.filter((id) => !stored.has(id)), []);
master.disconnect();
sentinel.disconnect();

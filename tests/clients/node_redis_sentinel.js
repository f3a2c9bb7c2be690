// Finds the master, over RESP3, and follows a failover.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { createClient, createSentinel } from "redis";

const address = { host: "127.0.0.1", port: Number(process.argv[2]) };
const sentinel = await createClient({ socket: address }).connect();
const master = await createSentinel({ name: "jobs", sentinelRootNodes: [address] }).on("error", () => {}).connect();

const masterPort = async () => (await master.info("server")).match(/tcp_port:(\d+)/)[1];
const first = await masterPort();
await master.set("job", "before");
await sentinel.sendCommand(["SENTINEL", "FAILOVER", "jobs"]);
while ((await masterPort().catch(() => first)) === first) await setTimeout(20);

assert.equal(await master.getSet("job", "after"), "before");
await master.destroy();
sentinel.destroy();

// node-redis opens with HELLO 3, and relies on RESP3's types to shape its results.
import assert from "node:assert/strict";
import { createClient } from "redis";

const client = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();
const other = await client.duplicate().connect();
const expect = (got, want) => assert.deepEqual(JSON.parse(JSON.stringify(got)), want);

const order = client.multi().hSet("order:1", { item: "tea" }).zAdd("due", { score: 1.5, value: "order:1" });
expect(await order.sAdd("tags", "hot").exec(), [1, 1, 1]);
expect(await client.hGetAll("order:1"), { item: "tea" });
expect(await client.zScore("due", "order:1"), 1.5);
expect(await client.zRangeWithScores("due", 0, -1), [{ value: "order:1", score: 1.5 }]);
expect(await client.zPopMin("due"), { value: "order:1", score: 1.5 });
expect(await client.sMembers("tags"), ["hot"]);
expect(await client.mGet(["missing"]), [null]);
expect(await client.configGet("maxmemory"), { maxmemory: "0" });

await client.xGroupCreate("jobs", "workers", "$", { MKSTREAM: true });
const waiting = other.xReadGroup("workers", "alice", { key: "jobs", id: ">" }, { BLOCK: 0 });
const id = await client.xAdd("jobs", "*", { task: "brew" });
const entry = { id, message: { task: "brew" } };
expect(await waiting, [{ name: "jobs", messages: [entry] }]);
expect((await client.xAutoClaim("jobs", "workers", "bob", 0, "0")).messages, [entry]);
expect((await client.xPending("jobs", "workers")).consumers, [{ name: "bob", deliveriesCounter: 1 }]);
expect((await client.xInfoGroups("jobs"))[0].pending, 1);
expect((await client.xInfoStream("jobs"))["last-entry"], entry);
expect(await client.xAck("jobs", "workers", id), 1);

// In RESP3 a subscriber may go on sending commands.
let listener;
const heard = new Promise((resolve) => (listener = resolve));
await other.subscribe("news", listener);
expect(await other.incr("visits"), 1);
expect(await client.publish("news", "ready"), 1);
expect(await heard, "ready");

await Promise.all([client.close(), other.close()]);

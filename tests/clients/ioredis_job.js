import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";

const client = new Redis(Number(process.argv[2]), "127.0.0.1");
const other = client.duplicate();

const order = await client.multi().hset("order:1", { item: "tea", count: 2 }).zadd("due", 1.5, "order:1").exec();
assert.deepEqual(order, [[null, 2], [null, 1]]);
assert.deepEqual(await client.hgetall("order:1"), { item: "tea", count: "2" });
assert.deepEqual(await client.zrange("due", 0, -1, "WITHSCORES"), ["order:1", "1.5"]);

await client.watch("order:1");
await other.hincrby("order:1", "count", 1);
assert.equal(await client.multi().del("order:1").exec(), null);

client.defineCommand("describe", { numberOfKeys: 1, lua: "return cjson.encode(redis.call('HVALS', KEYS[1]))" });
assert.deepEqual(JSON.parse(await client.describe("order:1")), ["tea", "3"]);

const bytes = Buffer.from([0, 13, 10, 255]);
await client.pipeline(Array.from({ length: 500 }, (_, n) => ["set", `blob:${n}`, bytes])).exec();
assert.deepEqual(await client.getBuffer("blob:499"), bytes);
const scanned = await client.scanStream({ match: "blob:*" }).toArray();
assert.equal(new Set(scanned.flat()).size, 500);

await client.xgroup("CREATE", "jobs", "workers", "$", "MKSTREAM");
const waiting = other.xreadgroup("GROUP", "workers", "alice", "BLOCK", 0, "STREAMS", "jobs", ">");
const id = await client.xadd("jobs", "*", "task", "brew");
assert.deepEqual(await waiting, [["jobs", [[id, ["task", "brew"]]]]]);
assert.deepEqual(await client.xclaim("jobs", "workers", "bob", 0, id), [[id, ["task", "brew"]]]);
await client.xtrim("jobs", "MAXLEN", 0);
assert.deepEqual(await client.xreadgroup("GROUP", "workers", "bob", "STREAMS", "jobs", 0), [["jobs", [[id, null]]]]);
assert.equal(await client.xack("jobs", "workers", id), 1);

await other.psubscribe("news.*");
const heard = once(other, "pmessage");
assert.equal(await client.publish("news.tea", "ready"), 1);
assert.deepEqual(await heard, ["news.*", "news.tea", "ready"]);

await Promise.all([client.quit(), other.quit()]);

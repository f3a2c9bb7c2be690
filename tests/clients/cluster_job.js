// Produces on three streams until stdin ends, while a blocked reader consumes each. Every job must be seen once, in order.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import Redis from "ioredis";
import { createCluster } from "redis";

const port = Number(process.argv[2]);
const libraries = {
  async ioredis() {
    const cluster = new Redis.Cluster([{ host: "127.0.0.1", port }]);
    return {
      createGroup: (key) => cluster.xgroup("CREATE", key, "workers", "0", "MKSTREAM"),
      add: (key, n) => cluster.xadd(key, "*", "n", n),
      acknowledge: (key, id) => cluster.xack(key, "workers", id),
      async read(key) {
        const reply = await cluster.xreadgroup("GROUP", "workers", "alice", "BLOCK", 0, "STREAMS", key, ">");
        return reply[0][1].map(([id, fields]) => [id, fields[1]]);
      },
      close: () => cluster.disconnect(),
    };
  },
  async "node-redis"() {
    const cluster = createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }] });
    await cluster.connect();
    return {
      createGroup: (key) => cluster.xGroupCreate(key, "workers", "0", { MKSTREAM: true }),
      add: (key, n) => cluster.xAdd(key, "*", { n: String(n) }),
      acknowledge: (key, id) => cluster.xAck(key, "workers", id),
      async read(key) {
        const reply = await cluster.xReadGroup("workers", "alice", { key, id: ">" }, { BLOCK: 0 });
        return reply[0].messages.map(({ id, message }) => [id, message.n]);
      },
      close: () => cluster.destroy(),
    };
  },
};
const connect = libraries[process.argv[3]];

async function consume(key) {
  const client = await connect();
  for (let expected = 0; ; ) {
    for (const [id, n] of await client.read(key)) {
      assert.equal(await client.acknowledge(key, id), 1);
      if (n === "last") {
        client.close();
        return expected;
      }
      assert.equal(n, String(expected++));
    }
  }
}

const keys = ["{a}jobs", "{b}jobs", "{c}jobs"];
const producer = await connect();
for (const key of keys) await producer.createGroup(key);
const consumed = Promise.all(keys.map(consume));
process.stdin.resume();
console.log("running");
let count = 0;
for (; !process.stdin.readableEnded; count++) {
  for (const key of keys) await producer.add(key, count);
  await sleep(2);
}
for (const key of keys) await producer.add(key, "last");
assert.deepEqual(await consumed, [count, count, count]);
producer.close();
console.log("done", count);

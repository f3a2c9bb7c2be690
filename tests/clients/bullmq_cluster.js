// Adds jobs until stdin ends. A worker must run each once.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";

const connection = new Redis.Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }], {
  redisOptions: { maxRetriesPerRequest: null },
});
const options = { connection, prefix: "{b}", skipVersionCheck: true };
const queue = new Queue("sums", options);
const ran = [];
const worker = new Worker("sums", async (job) => ran.push(job.data.n), options);
await worker.waitUntilReady();

process.stdin.resume();
console.log("running");
let count = 0;
for (; !process.stdin.readableEnded; count++) {
  await queue.add("add", { n: count });
  await sleep(2);
}
while ((await queue.getCompletedCount()) < count) await sleep(20);
assert.deepEqual(ran, [...Array(count).keys()]);
await worker.close();
await queue.close();
connection.disconnect();
console.log("done", count);

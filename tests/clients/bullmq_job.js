import assert from "node:assert/strict";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import Redis from "ioredis";

const connection = new Redis(Number(process.argv[2]), "127.0.0.1", { maxRetriesPerRequest: null });
const queue = new Queue("sums", { connection });
const events = new QueueEvents("sums", { connection, lastEventId: "0" });
const flows = new FlowProducer({ connection });

const started = [];
async function handle(job) {
  started.push(job.name);
  if (job.name === "flaky" && job.attemptsMade < 2) throw new Error("not yet");
  if (job.name === "broken") throw new Error("never");
  const parts = Object.values(await job.getChildrenValues());
  return parts.reduce((sum, part) => sum + part, job.data.n);
}

const ranked = [await queue.add("low", { n: 1 }, { priority: 9 }), await queue.add("high", { n: 2 }, { priority: 1 })];
const worker = new Worker("sums", handle, { connection });
const result = (job) => job.waitUntilFinished(events);
assert.deepEqual(await Promise.all(ranked.map(result)), [1, 2]);
assert.deepEqual(started, ["high", "low"]);

assert.equal(await result(await queue.add("delayed", { n: 3 }, { delay: 200 })), 3);
assert.equal(await result(await queue.add("flaky", { n: 4 }, { attempts: 3, backoff: 20 })), 4);
await assert.rejects(result(await queue.add("broken", {})), /never/);

const children = [10, 20, 30].map((n) => ({ name: "part", queueName: "sums", data: { n } }));
const flow = await flows.add({ name: "total", queueName: "sums", data: { n: 0 }, children });
assert.equal(await result(flow.job), 60);

assert.deepEqual(await queue.getJobCounts("completed", "failed", "active"), { completed: 8, failed: 1, active: 0 });
await worker.close();
await queue.obliterate();
assert.deepEqual(await connection.keys("*"), []);

await Promise.all([events.close(), flows.close(), queue.close()]);
await connection.quit();

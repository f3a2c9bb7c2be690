// The cache answers repeated reads itself, and relies on CLIENT TRACKING to hear of changes.
import assert from "node:assert/strict";
import { BasicClientSideCache, createClient } from "redis";

const url = `redis://127.0.0.1:${process.argv[2]}`;
const cache = new BasicClientSideCache({ ttl: 0, maxEntries: 0 });
const reader = await createClient({ url, RESP: 3, clientSideCache: cache }).connect();
const writer = await createClient({ url }).connect();

async function afterChange(change) {
  const dropped = new Promise((resolve) => cache.once("invalidate", resolve));
  await change();
  await dropped;
  return reader.get("price");
}

await writer.set("price", "1");
assert.deepEqual([await reader.get("price"), await reader.get("price")], ["1", "1"]);
assert.equal(cache.stats().hitCount, 1);

assert.equal(await afterChange(() => writer.incr("price")), "2");
assert.equal(await afterChange(() => writer.set("price", "3")), "3");
assert.equal(await afterChange(() => writer.flushAll()), null);

await Promise.all([reader.close(), writer.close()]);

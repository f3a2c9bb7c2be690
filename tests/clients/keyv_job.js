// clear() and the iterator walk the keys with SCAN TYPE.
import assert from "node:assert/strict";
import KeyvRedis from "@keyv/redis";
import Keyv from "keyv";

function open(namespace) {
  const keyv = new Keyv(new KeyvRedis(`redis://127.0.0.1:${process.argv[2]}`), { namespace });
  return keyv.on("error", assert.ifError);
}

const [carts, users] = [open("carts"), open("users")];
const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
for (const name of names) await carts.set(name, { name }, 60000);
await users.set("a", "kept");

const seen = [];
for await (const [name] of carts.iterator()) seen.push(name);
assert.deepEqual(seen.sort(), names);

await carts.clear();
assert.deepEqual([await carts.get("a"), await users.get("a")], [undefined, "kept"]);
await Promise.all([carts.disconnect(), users.disconnect()]);

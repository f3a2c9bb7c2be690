// Two Socket.IO servers share their rooms through SSUBSCRIBE and SPUBLISH.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createShardedAdapter } from "@socket.io/redis-adapter";
import { createClient } from "redis";
import { Server } from "socket.io";
import { io } from "socket.io-client";

const connect = () => createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();

async function serve() {
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  const server = new Server(http, { adapter: createShardedAdapter(await connect(), await connect()) });
  server.on("connection", (socket) => socket.join("kitchen"));
  return { server, url: `http://127.0.0.1:${http.address().port}` };
}

const [near, far] = [await serve(), await serve()];
const guest = io(far.url, { transports: ["websocket"] });
await once(guest, "connect");

const watcher = await connect();
while ((await watcher.pubSubShardChannels("*kitchen*")).length === 0);

const heard = once(guest, "order");
near.server.to("kitchen").emit("order", { item: "tea" });
assert.deepEqual(await heard, [{ item: "tea" }]);
assert.deepEqual((await near.server.in("kitchen").fetchSockets()).map((socket) => socket.id), [guest.id]);
process.exit(0);

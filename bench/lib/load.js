// The load generator. It shares the cores with what it measures, so it only writes prepared bytes to plain sockets.
import { once } from "node:events";
import { connect } from "node:net";
import { PATIENCE_MS } from "./measure.js";

/** Sends each delivery once, with one in flight on each connection. Gives the time of the first byte. */
export async function send(port, deliveries, connections, accepts = (reply) => reply.startsWith("HTTP/1.1 2")) {
  const sockets = Array.from({ length: Math.min(connections, deliveries.length) }, () =>
    connect({ host: "127.0.0.1", port, noDelay: true, timeout: PATIENCE_MS }),
  );
  const queue = deliveries.values();
  try {
    await Promise.all(sockets.map((socket) => once(socket, "connect")));
    const start = performance.now();
    await Promise.all(sockets.map((socket) => keepBusy(socket, queue, accepts)));
    return start;
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

function keepBusy(socket, queue, accepts) {
  return new Promise((resolve, reject) => {
    let reply = "";
    function sendNext() {
      const { done, value } = queue.next();
      if (done) return resolve();
      reply = "";
      socket.cork();
      for (const part of value.parts) socket.write(part);
      socket.uncork();
    }
    socket.on("data", (chunk) => {
      reply += chunk.toString("latin1");
      if (!isWhole(reply)) return;
      if (accepts(reply)) sendNext();
      else reject(new Error(`A delivery was answered with ${reply}`));
    });
    socket.on("error", reject);
    socket.on("timeout", () => reject(new Error("A delivery got no answer.")));
    socket.on("close", () => reject(new Error("The receiver closed a connection.")));
    sendNext();
  });
}

function isWhole(reply) {
  const headEnd = reply.indexOf("\r\n\r\n");
  if (headEnd < 0) return false;
  const length = /\r\ncontent-length: (\d+)/i.exec(reply);
  return length ? reply.length >= headEnd + 4 + Number(length[1]) : reply.endsWith("\r\n0\r\n\r\n");
}

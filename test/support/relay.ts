/** A port on loopback that leads to a test server, once it is opened. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import net from "node:net";
import { join } from "node:path";
import getPort from "get-port";

type Grpc = { cert: Buffer; key: Buffer; onRequest(headers: http2.IncomingHttpHeaders): void };

/** With `grpc`, it ends TLS before the server, as a cloud's front does, and demands its own certificate of clients. */
export async function createRelay(target: string, grpc?: Grpc) {
  const port = await getPort();
  const server = grpc ? grpcFront(target, grpc) : plainRelay(target);
  const sockets = new Set<net.Socket>();
  let isHanging = false;
  server.on("connection", (socket) => sockets.add(isHanging ? socket.unpipe() : socket));
  return {
    address: `127.0.0.1:${port}`,
    open: () => once(server.listen(port, "127.0.0.1"), "listening"),
    /** Passes nothing on to the server, and keeps the connections open. Only for a plain relay. */
    hang() {
      isHanging = true;
      for (const socket of sockets) socket.unpipe();
    },
    close() {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}

function plainRelay(target: string) {
  const [host, port] = target.split(":");
  return net.createServer((client) => {
    const upstream = net.connect(Number(port), host);
    client.pipe(upstream).pipe(client);
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => client.destroy());
  });
}

function grpcFront(target: string, { cert, key, onRequest }: Grpc) {
  const upstream = http2.connect(`http://${target}`).on("error", () => {});
  const server = http2.createSecureServer({ cert, key, ca: cert, requestCert: true, rejectUnauthorized: true });
  server.on("close", () => upstream.destroy());
  return server.on("stream", (client: http2.ServerHttp2Stream, headers) => {
    onRequest(headers);
    const call = upstream.request({ ...headers, ":scheme": "http" });
    let trailers = {};
    client.on("error", () => {}).on("close", () => call.close(http2.constants.NGHTTP2_CANCEL));
    client.on("wantTrailers", () => client.sendTrailers(trailers));
    call.on("error", () => client.destroy()).on("trailers", (sent) => (trailers = sent));
    call.on("response", (response) => {
      if (client.destroyed) return;
      const isAll = "grpc-status" in response;
      client.respond(response, isAll ? { endStream: true } : { waitForTrailers: true });
      if (!isAll) call.pipe(client);
    });
    client.pipe(call);
  });
}

/** Makes a self-signed certificate for loopback in the folder. */
export function certificate(folder: string) {
  const [file, keyFile] = [join(folder, "tls.crt"), join(folder, "tls.key")];
  const extensions = ["subjectAltName=IP:127.0.0.1", "basicConstraints=critical,CA:FALSE"];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test".split(" ");
  const flags = [...request, ...extensions.flatMap((one) => ["-addext", one]), "-out", file, "-keyout", keyFile];
  execFileSync("openssl", flags, { stdio: "ignore" });
  return { file, keyFile, tls: { cert: readFileSync(file), key: readFileSync(keyFile) } };
}

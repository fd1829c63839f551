import { expect, test } from "vitest";
import { reserveFirstFree, sparePorts } from "../../../src/local-servers/lifecycle/ports.ts";

test("starts that want the same port at once get different ones, until it is released", async () => {
  const candidates = sparePorts();
  const [first, second] = await Promise.all([reserveFirstFree(candidates), reserveFirstFree(candidates)]);
  expect(first.port).not.toBe(second.port);
  await expect(reserveFirstFree([first.port])).rejects.toThrow(`Cannot listen on 127.0.0.1:${first.port}`);
  first.release();
  second.release();
  const again = await reserveFirstFree([first.port]);
  again.release();
  expect(again.port).toBe(first.port);
});

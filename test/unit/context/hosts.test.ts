import { afterAll, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { startReceiver } from "../../support/actions.ts";
import { folderWith } from "../../support/definitions.ts";

const [open, closed] = await Promise.all([startReceiver(), startReceiver()]);
afterAll(() => Promise.all([open.close(), closed.close()]));

test("an entry of HTTP_ALLOWED_HOSTS that starts with ! leaves out what another takes in", async () => {
  const settings = loadSettings({ HTTP_ALLOWED_HOSTS: `127.0.0.1, !${new URL(closed.url).host}` }, folderWith({}));
  const get = (url) => contextReader(settings).fetchContext({ name: "c", type: "http", url, timeout: 30_000 });
  expect(await get(open.url)).toEqual({});
  await expect(get(closed.url)).rejects.toThrow("HTTP_ALLOWED_HOSTS");
  expect(closed.requests).toEqual([]);
});

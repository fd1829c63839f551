import { afterAll, expect, it } from "vitest";
import { HOUR, MINUTE } from "../../../src/common/duration.ts";
import { failure, sinkFor, task } from "../../support/contract/world.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
const sink = sinkFor({ ...github.settings, GITHUB_API_URL: proxy.url });
github.addRepo("acme/app");
afterAll(() => Promise.all([proxy.close(), github.close()]));

const create = ({ draft, attempt } = task()) => sink.createIssue("acme/app", draft, attempt);

it("gives GitHub 100 labels of 50 characters, and reports the rest as lost", async () => {
  const names = Array.from({ length: 101 }, (_, index) => String(index).padEnd(50, "x"));
  const { issue, warnings } = await create(task({ labels: ["y".repeat(51), ...names] }));
  expect(issue.labels.toSorted()).toEqual(names.slice(0, 100).sort());
  expect(warnings.join()).toMatch(/yyy.*100x/);
});

it("waits about an hour when a tracker asks for a year", async () => {
  proxy.next({ status: 429, headers: { "retry-after": String(365 * 24 * 3600) } });
  const earliest = Date.now() + HOUR;
  const { retryAt } = await failure(create());
  expect(retryAt?.getTime()).toSatisfy((time) => time >= earliest && time <= Date.now() + HOUR + MINUTE);
});

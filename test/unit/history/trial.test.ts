import fc from "fast-check";
import { expect, test } from "vitest";
import { isSurelyPublic } from "../../../src/language/policy/guard-plan.ts";
import { offlineInputs } from "../../../src/language/testing/rehearse.ts";
import { Timeline } from "../../../src/language/testing/timeline.ts";
import { addToTally, emptyTally } from "../../../src/operations/history/tally.ts";
import { createTrial } from "../../../src/operations/history/trial.ts";
import { BUILD_FILES, buildDefinition } from "../../support/builds.ts";
import { fence, markdown, parse } from "../../support/definitions.ts";
import { typesWith } from "../../support/deliveries.ts";

const vocabulary = { eventTypes: typesWith(...Object.values(BUILD_FILES)), actions: [] };
const START = Date.parse("2027-01-04T00:00:00Z");
const key = "{{ event.job }}";

function definitionOf(task, options = {}) {
  const { definition, problems } = parse(Object.values(buildDefinition("x", task, options))[0], vocabulary);
  if (!definition) throw new Error(JSON.stringify(problems));
  return definition;
}

/** Each build arrives at its minute. */
async function live(
  definition,
  builds: { minute: number; ok?: boolean; job?: string; parts?: string[]; more?: object; reads?: string[] }[],
) {
  const timeline = new Timeline();
  const tally = emptyTally();
  const trial = createTrial(definition, timeline, vocabulary, offlineInputs({}, ""), (one) =>
    addToTally(tally, one, "UTC"),
  );
  for (const [index, { minute, more, reads, ...given }] of builds.entries()) {
    const at = START + minute * 60_000;
    const attributes = { repo_full_name: "acme/app", kind: "x", job: "a", ok: false, parts: [], ...given };
    const envelope = { id: `${index}`, type: "ci.build", version: 1, publisher: "ci", attributes, ...more };
    await timeline.advance(at);
    await trial.receive({
      seq: BigInt(index),
      chain: [],
      private_reads: reads,
      received_at: new Date(at),
      envelope: { ...envelope, timestamp: new Date(at).toISOString() },
    });
  }
  await timeline.advance(Number.MAX_SAFE_INTEGER);
  return tally;
}

test("a key's issue is repeated, closed, reopened within a day, and new after that", async () => {
  const builds = [0, 1, 2, 3, 4, 3000].map((minute) => ({ minute, ok: minute === 2 || minute === 4 }));
  const { days } = await live(definitionOf({ title: "T", key }), builds);
  expect(days).toMatchObject([
    { day: "2027-01-04", opened: 1, repeated: 1, closed: 2, reopened: 1 },
    { day: "2027-01-06", opened: 1 },
  ]);
});

test("a state that is reported again repeats a keyed issue if it has changed, and gives no second plain one", async () => {
  const builds = [{}, { repeat: "unchanged" }, { repeat: "changed" }].map((more, minute) => ({
    minute,
    more: { cause: "firing", ...more },
  }));
  expect((await live(definitionOf({ title: "T", key }), builds)).totals).toMatchObject({ opened: 1, repeated: 1 });
  expect((await live(definitionOf({ title: "T" }), builds)).totals).toMatchObject({ opened: 1 });
});

test("an order in the future silences nothing", async () => {
  const definition = definitionOf({ title: "T", key, order: '{{ timestamp("2072-01-01T00:00:00Z") }}' });
  const { totals } = await live(definition, [{ minute: 0 }, { minute: 1, ok: true }]);
  expect(totals).toMatchObject({ opened: 1, closed: 1, stale: 0 });
});

test("a burst ends after its wait, or at its max_wait", async () => {
  const trigger = { debounce: { key, wait: "5m", max_wait: "10m" } };
  const builds = [0, 4, 8, 12, 30].map((minute) => ({ minute }));
  const { issues } = await live(definitionOf({ title: "{{ size(events) }}" }, { trigger }), builds);
  expect(issues.items.map(({ title }) => title)).toEqual(["3", "1", "1"]);
});

test("every event is in exactly one burst", async () => {
  const trigger = { debounce: { key, wait: "5m", max_wait: "20m" } };
  const definition = definitionOf({ title: "{{ size(events) }}" }, { trigger });
  const build = fc.record({ minute: fc.nat(120), job: fc.constantFrom("a", "b") });
  await fc.assert(
    fc.asyncProperty(fc.array(build, { maxLength: 40 }), async (builds) => {
      const inOrder = builds.toSorted((a, b) => a.minute - b.minute);
      const { issues } = await live(definition, inOrder);
      expect(issues.items.reduce((sum, { title }) => sum + Number(title), 0)).toBe(builds.length);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a resolve overtakes a throttled task, which is then stale", async () => {
  const trigger = { throttle: { key, limit: 1, per: "1h" } };
  const builds = [{ minute: 0 }, { minute: 1 }, { minute: 2, ok: true }];
  const { totals } = await live(definitionOf({ title: "T", key }, { trigger }), builds);
  expect(totals).toMatchObject({ opened: 1, throttled: 1, closed: 1, stale: 1, repeated: 0 });
});

test("a change counts against the caps once for its rule and item, and a message each time", async () => {
  const comment = { action: "issue.comment", with: { number: 1, body: "B" } };
  const notify = { action: "notify", with: { text: "T" } };
  const head = "governance: { max_tasks_per_run: 3 }";
  async function held(...steps) {
    const rule = { for_each: "event.parts", task: undefined, steps };
    const { issues, totals } = await live(definitionOf({}, { head, rule }), [{ minute: 0, parts: [..."abcd"] }]);
    return { done: totals.other_steps, held: issues.items.map(({ repo, title }) => `${title} ${repo}`.trim()) };
  }
  expect(await held(comment, comment)).toEqual({ done: 6, held: ["issue.comment acme/app"] });
  expect(await held(notify, comment)).toEqual({ done: 6, held: ["notify"] });
  expect(await held(comment, notify)).toEqual({
    done: 3,
    held: ["notify", "issue.comment acme/app", "issue.comment acme/app"],
  });
});

test("a changed repeat joins no burst of a definition without keys", async () => {
  const definition = definitionOf({ title: "T" }, { trigger: { debounce: { key, wait: "5m", max_wait: "10m" } } });
  const builds = [{}, { repeat: "changed" }].map((more, hour) => ({
    minute: hour * 60,
    more: { cause: "firing", ...more },
  }));
  expect((await live(definition, builds)).totals).toMatchObject({ runs: 1, opened: 1 });
});

test("each cap holds what is over it, and the hourly one lets go after an hour", async () => {
  const head = "governance: { max_tasks_per_run: 2, max_tasks_per_hour: 3 }";
  const builds = [0, 1, 61].map((minute) => ({ minute, parts: ["a", "b", "c"] }));
  const definition = definitionOf({ title: "{{ item }}" }, { head, rule: { for_each: "event.parts" } });
  const { issues } = await live(definition, builds);
  const [run, hour] = ["max_tasks_per_run is 2", "max_tasks_per_hour is 3"];
  const expected = ["a", "b", run, "a", hour, hour, "a", "b", run];
  expect(issues.items.map(({ reason, title }) => reason ?? title)).toEqual(expected);
});

test("a cancellation ends the wait of a burst that is planned only after it", async () => {
  const trigger = { debounce: { key: "{{ event.ok }}", wait: "5m", max_wait: "20m" } };
  const wait = { for: "30m", key, cancel_on: [{ event_type: "ci.build", condition: "event.ok" }] };
  const definition = definitionOf({ title: "T" }, { trigger, rule: { wait } });
  const { totals } = await live(definition, [{ minute: 0 }, { minute: 1, ok: true }, { minute: 10 }]);
  expect(totals).toMatchObject({ waits_started: 2, waits_cancelled: 1, waits_elapsed: 1, opened: 1 });
});

test("a state that is reported again starts no second wait", async () => {
  const builds = [{}, { repeat: "changed" }].map((more, hour) => ({
    minute: hour * 60,
    more: { cause: "firing", ...more },
  }));
  const { totals } = await live(definitionOf({ title: "T" }, { rule: { wait: { for: "30m", key } } }), builds);
  expect(totals).toMatchObject({ waits_started: 1, opened: 1 });
});

test("of many restarts, only the last wait acts", async () => {
  const wait = { for: "300d", key, on_repeat: "restart" };
  const builds = Array.from({ length: 50 }, (_, minute) => ({ minute }));
  const { totals } = await live(definitionOf({ title: "T" }, { rule: { wait } }), builds);
  expect(totals).toMatchObject({ waits_restarted: 49, waits_elapsed: 1, opened: 1 });
});

test("a rule with `while` opens and closes its issue, and closes none that is not open", async () => {
  const rule = { id: "red", task: { title: "T", key, while: "!event.ok" } };
  const text = markdown("trigger: { type: event, event_type: ci.build }", fence("rule", JSON.stringify(rule)));
  const builds = [true, false, true, true].map((ok, minute) => ({ minute, ok }));
  const { totals } = await live(parse(text, vocabulary).definition, builds);
  expect(totals).toMatchObject({ opened: 1, closed: 1, errors: 0 });
});

test("an example is public only if all that it can have come from is known to be", async () => {
  const publicOf = async (definition, ...builds) =>
    (
      await live(
        definition,
        builds.map((build, minute) => ({ minute, ...build })),
      )
    ).issues.items.map((one) => one.public);
  const [open, closed] = [{ private: false }, { private: true }];
  expect(await publicOf(definitionOf({ title: "T" }), open, closed, {}, { ...open, reads: ["{}"] })).toEqual([
    true,
    false,
    false,
    false,
  ]);
  expect(isSurelyPublic({ publisher: "gitlab", type: "gitlab.issue.opened", attributes: open }, vocabulary)).toBe(
    false,
  );
  expect(isSurelyPublic({ publisher: "gitea", type: "gitea.issue.opened", attributes: open }, vocabulary)).toBe(true);

  const burst = definitionOf({ title: "T" }, { trigger: { debounce: { key, wait: "5m" } } });
  expect(await publicOf(burst, closed, open)).toEqual([false]);
  const waiting = definitionOf({ title: "T" }, { rule: { wait: { for: "1h", key } } });
  expect(await publicOf(waiting, closed, { ...open, job: "b" })).toEqual([false, true]);
  expect(await publicOf(definitionOf({ title: "T", key }), closed, { ...open, ok: true })).toEqual([false, false]);
  const head = "context_sources: [{ name: web, type: http, url: https://a.example }]";
  expect(await publicOf(definitionOf({ title: "T" }, { head }), open)).toEqual([false]);
});

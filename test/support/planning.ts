/** Definitions and events in their stored form, for testing the planner without reading files. */
import { BOOL, DYN, INT, listOf, STRING, TIMESTAMP } from "../../src/language/expressions/types.ts";
import { planRun } from "../../src/language/planning/plan-run.ts";

export const NOW = "2027-01-04T09:00:00Z";

function eventType(type, types) {
  const attributes = Object.entries(types).map(([name, type]) => [name, { type, description: "", optional: true }]);
  const declared = { type, version: 1, publisher: "gitea/webhook", description: "", mappings: [] };
  return [type, { ...declared, attributes: Object.fromEntries(attributes) }];
}

const common = { repo_full_name: STRING, private: BOOL, sender: STRING };

export const vocabulary = {
  eventTypes: new Map([
    eventType("push", {
      ...common,
      branch: STRING,
      commits_count: INT,
      ratio: { kind: "double" },
      changed_files: listOf(STRING),
      pushed_at: TIMESTAMP,
      labels: { kind: "map", of: STRING },
      extra: DYN,
    }),
    eventType("release", { ...common, tag: STRING, body: STRING }),
  ]),
  actions: [
    {
      name: "deploy",
      version: 1,
      status: "published",
      description: "",
      input: {
        type: "object",
        properties: {
          target: { type: "string", pattern: "^([a-z]+)+$" },
          replicas: { type: "integer", maximum: 5, default: 1 },
          notes: { type: "array", items: { type: "string", contentMediaType: "text/markdown" } },
          settings: {},
        },
        required: ["target"],
        additionalProperties: false,
      },
      output: { type: "object", properties: { url: { type: "string" } } },
    },
  ],
};

export function onEvents(...event_types) {
  return { type: "event", event_types, debounce: null, throttle: null };
}

export const WEEKLY = { type: "cron", cron: "0 9 * * 1", timezone: "UTC", missed: "latest", days_off: null };

export function step(action, input, more = {}) {
  return { id: "task", phase: "main", action, version: null, condition: null, with: input, affinity: null, ...more };
}

export function rule({ task = { title: "T" }, ...more } = {}) {
  const steps = [step("key" in task ? "issue.upsert" : "issue.create", task)];
  return {
    id: "r",
    line: 1,
    on: null,
    for_each: null,
    context_sources: [],
    condition: null,
    rollback: "none",
    steps,
    ...more,
  };
}

export function definition(more = {}) {
  const parts = { params: {}, param_checks: [], context_sources: [], rules: [], instructions: [] };
  return { id: "d", status: "active", timezone: "UTC", triggers: [onEvents("push")], ...parts, ...more };
}

export function event(attributes = {}, more = {}) {
  const all = { repo_full_name: "acme/app", ...attributes };
  return { id: "e1", type: "push", version: 1, publisher: "gitea/webhook", timestamp: NOW, attributes: all, ...more };
}

export function caused(...events) {
  return { kind: "event", now: NOW, events };
}

export function plan(planned, cause, inputs = {}) {
  const offline = () => Promise.reject(new Error("offline"));
  return planRun(planned, cause, vocabulary, { fetchContext: offline, completeList: offline, ...inputs });
}

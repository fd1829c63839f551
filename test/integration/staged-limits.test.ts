/** These run the service's code in the test's own process. They share one, since loading it is much of their work. */
import { describe } from "vitest";

describe("display cuts", () => import("./staged/display-cuts.ts"));
describe("pace", () => import("./staged/pace.ts"));
describe("long waits", () => import("./staged/long-waits.ts"));
describe("keys", () => import("./staged/keys.ts"));
describe("following a state", () => import("./staged/following.ts"));
describe("stopping", () => import("./staged/stopping.ts"));
describe("debounce, throttle and caps", () => import("./staged/flow.ts"));
describe("fairness", () => import("./staged/fairness.ts"));
describe("batches", () => import("./staged/batches.ts"));
describe("polls", () => import("./staged/polls.ts"));
describe("the counts of activity", () => import("./staged/activity-counts.ts"));
describe("explaining a definition", () => import("./staged/explained-definitions.ts"));
describe("explaining an issue", () => import("./staged/explained-issues.ts"));
describe("previews of approvals", () => import("./staged/previews.ts"));

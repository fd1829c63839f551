/** Rules that wait. These run the service's code in the test's own process, which they share. */
import { describe } from "vitest";

describe("a wait", () => import("./staged/rule-waits.ts"));
describe("what people see of waits", () => import("./staged/shown-waits.ts"));
describe("waits that are played again", () => import("./staged/waits-agree.ts"));
describe("waits in trouble", () => import("./staged/wait-trouble.ts"));
describe("keys on two forges", () => import("./staged/two-forges.ts"));

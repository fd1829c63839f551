/** These run the service's code in the test's own process. They share one, since loading it is much of their work. */
import { describe } from "vitest";

describe("display cuts", () => import("./staged/display-cuts.ts"));
describe("pace", () => import("./staged/pace.ts"));
describe("long waits", () => import("./staged/long-waits.ts"));
describe("keys", () => import("./staged/keys.ts"));
describe("stopping", () => import("./staged/stopping.ts"));

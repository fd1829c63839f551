/** What ends a wait. These run the service's code in the test's own process, which they share. */
import { describe } from "vitest";

describe("wake-ups", () => import("./staged/wake-ups.ts"));
describe("a wrong clock", () => import("./staged/wrong-clock.ts"));
describe("busy services", () => import("./staged/busy-services.ts"));
describe("pause, cancel and retry", () => import("./staged/control.ts"));
describe("outages", () => import("./staged/outages.ts"));

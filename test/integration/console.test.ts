/** The console in Chromium. The modules share one service and one browser, since starting them is much of the work. */
import { afterAll, beforeAll, describe } from "vitest";
import { startConsole, stopConsole } from "../support/console.ts";

beforeAll(startConsole);
afterAll(stopConsole);

// This one comes first: it begins with a service in which nothing has happened.
describe("pages", () => import("./console/pages.ts"));
describe("definitions", () => import("./console/definitions.ts"));
describe("try", () => import("./console/try.ts"));
describe("explain", () => import("./console/explain.ts"));
describe("controls", () => import("./console/controls.ts"));
describe("approvals", () => import("./console/approvals.ts"));
describe("live pages", () => import("./console/live.ts"));
describe("health", () => import("./console/health.ts"));
describe("access", () => import("./console/access.ts"));

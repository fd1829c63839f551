/** These run steps against the forges in the test's own process. */
import { describe } from "vitest";

describe("on Gitea", () => import("./staged/gitea-writes.ts"));
describe("on GitHub", () => import("./staged/github-limits.ts"));

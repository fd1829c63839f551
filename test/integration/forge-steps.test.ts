/** These run steps against the forges in the test's own process. */
import { describe } from "vitest";

describe("on Gitea", () => import("./staged/gitea-writes.ts"));
describe("with echoes", () => import("./staged/echoes.ts"));
describe("on GitHub", () => import("./staged/github-limits.ts"));
describe("with GitHub's echoes", () => import("./staged/github-echoes.ts"));
describe("over an organisation", () => import("./staged/sweeps.ts"));
describe("on pull requests", () => import("./staged/pull-requests.ts"));

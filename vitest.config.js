import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";
import { SERVICE_FLAGS } from "./test/support/node-flags.ts";

// Every test has a cap on memory as well as on time.
const execArgv = ["--max-old-space-size=1024", ...SERVICE_FLAGS];

// In a fresh checkout Vitest starts the largest files first. These are small and take minutes, and would end last.
const SLOWEST = /integration\/(console|exactly-once|faults|forge-steps|rule-waits|staged-limits|tutorial|waits)\.test/;

class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(SLOWEST.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  test: {
    // The integration tests wait for servers much of the time.
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    projects: [
      {
        test: {
          name: "unit",
          execArgv,
          include: ["test/unit/**/*.test.ts"],
          isolate: false,
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          name: "integration",
          execArgv,
          include: ["test/integration/**/*.test.ts"],
          globalSetup: ["test/support/global-setup.ts"],
          testTimeout: 240_000,
          hookTimeout: 240_000,
          expect: { poll: { timeout: 90_000, interval: 100 } },
        },
      },
      {
        test: {
          name: "faults",
          include: ["test/faults/*.test.ts"],
          globalSetup: ["test/support/global-setup.ts"],
          testTimeout: 1_200_000,
        },
      },
      {
        test: {
          name: "releases",
          include: ["test/releases/*.test.ts"],
          globalSetup: ["test/support/global-setup.ts"],
          testTimeout: 600_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});

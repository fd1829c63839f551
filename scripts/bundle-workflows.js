// Bundles the workflows at build time, so that a worker never has to.
import { mkdir, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve("src/worker/workflows/index.ts"),
  logger: new DefaultLogger("WARN"),
});
await mkdir("dist", { recursive: true });
await writeFile("dist/workflows.js", code);

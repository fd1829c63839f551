// Generates the Prisma client. Prisma wants to download its migration engine first, which nothing here uses.
import { execaSync } from "execa";

execaSync("prisma", ["generate", "--schema", "prisma/schema", "--no-hints"], {
  preferLocal: true,
  stderr: "inherit",
  env: { PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" },
});

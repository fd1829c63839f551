/** The thread in which drafts are tried and their results drawn. */
import { parentPort, workerData } from "node:worker_threads";
import { UserError } from "../../common/errors.ts";
import { type Draft, tryDraft } from "../../operations/try-draft.ts";
import { createCatalogues } from "../../store/catalogue.ts";
import { allowLongPauses, createDatabase, type Database } from "../../store/database.ts";
import { KINDS } from "../../trackers/registry.ts";
import { sectionOf } from "./results.ts";
import type { Message, ThreadData } from "./runner.ts";

const { databaseUrl, trackers } = workerData as ThreadData;
const knownTrackers = trackers?.flatMap(({ name, kind }) =>
  KINDS.filter((one) => one.name === kind).map((one) => ({ name, kind: one })),
);
const db = createDatabase(databaseUrl);
const all = createCatalogues(db, knownTrackers);

function send(message: Message | "ready"): void {
  parentPort?.postMessage(message);
}

/** Postgres itself refuses any write in this transaction. */
function answer(draft: Draft): Promise<void> {
  return db.$transaction(async (tx) => {
    await tx.$executeRaw`SET TRANSACTION READ ONLY`;
    await allowLongPauses(tx);
    const catalogues = { latest: () => all.latest(tx), at: (revision: number) => all.at(revision, tx) };
    for await (const finding of tryDraft({ db: tx as Database, catalogues }, draft)) send(sectionOf(finding, draft));
  });
}

// Any other error ends the thread, and so reaches the runner.
parentPort?.on("message", (draft: Draft) =>
  answer(draft).then(
    () => send({ done: true }),
    (error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      send({ done: true, refusal: error.message });
    },
  ),
);
send("ready");

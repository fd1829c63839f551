import * as z from "zod";
import { defineSource } from "../descriptor.ts";
import { COSTLY_PULL_FIELDS, checkPlace, fetchList, listKeys, pullRequestValue, readsOfList } from "../items.ts";

export const pullRequests = defineSource({
  type: "pull_requests",
  description: "The pull requests of a repository or of an organisation, newest first. A merged one is `closed`.",
  keys: () => listKeys,
  value: z.array(pullRequestValue),
  costly: COSTLY_PULL_FIELDS,
  check: checkPlace,
  reads: (request) => readsOfList(request, false),
  fetch: (request, services) => fetchList(request, "pull_requests", services),
});

import type { TrackerKind } from "../kind.ts";
import { isOwnerAndName } from "../names.ts";

export const nullKind: TrackerKind = { name: "null", variables: {}, onlyRecords: true, isRepository: isOwnerAndName };

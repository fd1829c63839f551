/** The event types and actions that come with draft definitions, laid over those in force. Nothing is stored or run. */
import { readGivenActions } from "../language/actions/folders.ts";
import { readGivenEventTypes } from "../language/events/registry.ts";
import type { Problem } from "../language/problem.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";

/** `path` is only shown in problems, and gives the default name. Nothing is read from the server's disk. */
export interface GivenFile {
  path: string;
  content: string;
}

export interface DraftVocabulary {
  event_types?: GivenFile[];
  actions?: GivenFile[];
}

/** As after a sync, what a broken file defines keeps its version in force. What the files lack stays too. */
export function withDraftVocabulary(
  catalogue: StoredCatalogue,
  { event_types = [], actions = [] }: DraftVocabulary,
): { catalogue: StoredCatalogue; problems: Problem[] } {
  if (event_types.length + actions.length === 0) return { catalogue, problems: [] };
  const withBytes = ({ path, content }: GivenFile): { file: string; bytes: Buffer } => ({
    file: path,
    bytes: Buffer.from(content),
  });
  const ofTypes = readGivenEventTypes(event_types.map(withBytes));
  const ofActions = readGivenActions(actions.map(withBytes), catalogue.actions);
  const eventTypes = new Map(catalogue.eventTypes);
  for (const eventType of ofTypes.eventTypes) eventTypes.set(eventType.type, eventType);
  return {
    catalogue: { ...catalogue, eventTypes, actions: ofActions.actions },
    problems: [...ofTypes.problems, ...ofActions.problems],
  };
}

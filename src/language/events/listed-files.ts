import type { EventEnvelope } from "../event.ts";

/**
 * What stands in for a push's net change when no forge can be asked: the files of its commits, if the delivery has
 * listed them all. Null otherwise.
 */
export function listedFiles({ attributes }: EventEnvelope, attribute: string): string[] | null {
  return attribute === "changed_files" && attributes.all_listed === true ? (attributes[attribute] as string[]) : null;
}

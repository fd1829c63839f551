import * as z from "zod";
import type { Settings } from "../../src/config/settings.ts";
import { descriptorOf } from "../../src/context/lookup.ts";
import { mapValues } from "../../src/language/expressions/types.ts";
import { contextReader } from "../../src/worker/context/reader.ts";

/** The value of a source that is written without templates, for a rule that reads these costly fields. */
export function readContext(settings: Settings, source: any, fields: string[] = []): Promise<any> {
  const keys = z.object(mapValues(descriptorOf(source).keys("UTC"), ({ schema }) => schema));
  return contextReader(settings).fetchContext({ name: "it", type: source.type, ...keys.parse(source), fields });
}

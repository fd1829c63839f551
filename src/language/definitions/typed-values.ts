/** Values that a person writes for something whose type is known: a test's event, or the stand-in for a context source. */
import * as z from "zod";
import { isLargeInt, type Json } from "../../common/json.ts";
import { contextType } from "../../context/lookup.ts";
import { formatInstant, readInstant } from "../calendar/instant.ts";
import type { ContextSource } from "../definition.ts";
import type { ValueType } from "../event.ts";
import { describeField, mapValues } from "../expressions/types.ts";
import { anyJson, readBy } from "./schema.ts";

export function timeIn(zone: string): z.ZodType<string> {
  return readBy((value) => formatInstant(readInstant(value, zone)));
}

/** Any field of an object may be left out. `whole` is the schema for an int. */
export function valueSchema(type: ValueType, whole: z.ZodType = z.int()): z.ZodType {
  switch (type.kind) {
    case "list":
      return z.array(valueSchema(type.of, whole));
    case "map":
      return z.record(z.string(), valueSchema(type.of, whole));
    case "object":
      return z.strictObject(
        mapValues(type.fields, (field, name) => {
          const [schema, description] = [valueSchema(field, whole).optional(), describeField(type, name)];
          return description ? schema.describe(description) : schema;
        }),
      );
    case "timestamp":
      return timeIn("UTC");
    case "int":
      return z.union([z.custom(isLargeInt), whole]);
    case "double":
      return z.number();
    case "bool":
      return z.boolean();
    case "dyn":
      return anyJson;
    default:
      return z.string();
  }
}

/** For the sources of one name, of which each rule may have its own. Rules could not read a field that none of them has. */
export function standInSchema(sources: ContextSource[]): z.ZodType<Json> {
  // That a static value is 3 does not forbid trying 2.5.
  return z.union([
    z.null(),
    ...sources.map((source) => valueSchema(contextType(source), z.number())),
  ]) as z.ZodType<Json>;
}

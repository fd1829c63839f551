/** What `check`, the planner, the policy and the reader learn of a context source from its descriptor. */
import * as z from "zod";
import { refuse } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import { memoize, memoizeWeakly } from "../common/memoize.ts";
import type { ContextSource } from "../language/definition.ts";
import { typeOfSchema } from "../language/expressions/types.ts";
import type { ForgeAccess, SourceDescriptor } from "./descriptor.ts";
import * as registry from "./registry.ts";

export const SOURCE_DESCRIPTORS: SourceDescriptor[] = Object.values(registry);

export function descriptorOf({ type }: { type: string }): SourceDescriptor {
  return SOURCE_DESCRIPTORS.find((one) => one.type === type) ?? refuse(`there is no context source of type ${type}`);
}

/** The keys of a type that may hold `{{ }}`, with the kind of each. */
export const templateKeysOf = memoize(100, (type) =>
  Object.entries(descriptorOf({ type }).keys("UTC")).flatMap(([key, { template, unless = "" }]) =>
    template ? [{ key, template, unless }] : [],
  ),
);

const declaredType = memoizeWeakly(({ value }: SourceDescriptor) =>
  typeOfSchema(z.toJSONSchema(value, { unrepresentable: "any" }) as Json),
);

export const contextType = memoizeWeakly(
  (source: ContextSource) => descriptorOf(source).typeOf?.(source) ?? declaredType(descriptorOf(source)),
);

/** What a request reads on a forge, if anything. `name` is the repository or the owner. */
export function accessOf(request: ContextSource): (ForgeAccess & { name: string; tracker: string | null }) | null {
  const access = descriptorOf(request).reads(request);
  const tracker = typeof request.tracker === "string" ? request.tracker : null;
  return access && { ...access, name: String(request[access.key]), tracker };
}

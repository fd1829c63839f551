/** ValueTypes as the library's checker knows them, and back. */

import type { Environment } from "@marcbachmann/cel-js";
import { memoize, memoizeWeakly } from "../../common/memoize.ts";
import type { ValueType } from "../event.ts";
import { CEL_DURATION, CEL_TIMESTAMP, checkingEnvironment } from "./environment.ts";
import { SEMVER_FIELDS } from "./functions/text.ts";
import { DYN, INT, listOf, mapValues, objectOf, STRING } from "./types.ts";

// Objects of one shape share a name, so that definitions which read the same things share an environment.
const namesByShape = new Map<string, string>();
const typesByName = new Map<string, ValueType>([
  ...(["string", "int", "double", "bool"] as const).map((kind) => [kind, { kind }] as const),
  ["uint", INT],
  ["list", listOf(DYN)],
  ["map", { kind: "map", of: DYN }],
  [CEL_TIMESTAMP, { kind: "timestamp" }],
  [CEL_DURATION, { kind: "duration" }],
  ["Semver", objectOf(mapValues(SEMVER_FIELDS, (name) => (name === "int" ? INT : STRING)))],
]);

function nameOf(type: ValueType): string {
  if (type.kind === "list") return `list<${nameOf(type.of)}>`;
  if (type.kind === "map") return `map<string, ${nameOf(type.of)}>`;
  if (type.kind === "timestamp") return CEL_TIMESTAMP;
  if (type.kind === "duration") return CEL_DURATION;
  return type.kind === "object" ? nameOfObject(type) : type.kind;
}

const nameOfObject = memoizeWeakly((type: ValueType & { kind: "object" }): string => {
  const shape = JSON.stringify(mapValues(type.fields, nameOf));
  const name = namesByShape.get(shape) ?? `Object${namesByShape.size}`;
  namesByShape.set(shape, name);
  typesByName.set(name, type);
  return name;
});

export function typeNamed(name: string): ValueType {
  const [, kind, inner = ""] = /^(list|optional|map)<(.*)>$/.exec(name) ?? [];
  if (kind === "list") return listOf(typeNamed(inner));
  if (kind === "map") return { kind, of: typeNamed(inner.slice(inner.indexOf(", ") + 2)) };
  return kind === "optional" ? typeNamed(inner) : (typesByName.get(name) ?? DYN);
}

const environmentWith = memoize(200, (declarations: string): Environment => {
  const environment = checkingEnvironment().clone();
  const declared = new Set<string>();
  const declareObjectsIn = (typeName: string): void => {
    const name = /Object\d+/.exec(typeName)?.[0];
    const type = typeNamed(name ?? "");
    if (!name || type.kind !== "object" || declared.has(name)) return;
    declared.add(name);
    const fields = mapValues(type.fields, nameOf);
    Object.values(fields).forEach(declareObjectsIn);
    environment.registerType(name, { fields });
    environment.registerOperator(`string in ${name}`, () => false);
    environment.registerFunction(`size(${name}): int`, () => 0n);
    environment.registerFunction(`${name}.size(): int`, () => 0n);
  };
  for (const [variable, typeName] of Object.entries<string>(JSON.parse(declarations))) {
    declareObjectsIn(typeName);
    environment.registerVariable(variable, typeName);
  }
  return environment;
});

/** An environment that only checks, and never evaluates. */
export function environmentFor(variables: Record<string, ValueType>): Environment {
  return environmentWith(JSON.stringify(mapValues(variables, nameOf)));
}

/** CEL's conformance suite (github.com/google/cel-spec, Apache 2.0), as the package @bufbuild/cel-spec has it. */
import { tests } from "@bufbuild/cel-spec/testdata/conformance.js";
import { UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { expect, test } from "vitest";
import { compileExpression } from "../../../src/language/expressions/expression.ts";
import { TYPES } from "../../../src/language/expressions/kinds.ts";
import { keyOf } from "../../../src/language/expressions/operators.ts";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { DIFFERENCES } from "./conformance-differences.ts";

const CORE =
  "basic comparisons conversions fields fp_math integer_math lists logic macros parse plumbing string timestamps";
const TYPE_NAMES = {
  null_type: "null",
  "google.protobuf.Timestamp": "timestamp",
  "google.protobuf.Duration": "duration",
};

const READERS = {
  nullValue: () => null,
  boolValue: (value) => value,
  stringValue: (value) => value,
  int64Value: BigInt,
  uint64Value: (value) => new UnsignedInt(BigInt(value)),
  doubleValue: Number,
  bytesValue: (value) => Buffer.from(value, "base64"),
  typeValue: (name) => TYPES[TYPE_NAMES[name] ?? name],
  listValue: ({ values = [] }) => values.map(read),
  mapValue: ({ entries = [] }) => new Map(entries.map(({ key, value }) => [keyOf(read(key)), read(value)])),
};

function read(value) {
  const [[kind, content]] = Object.entries(value);
  return READERS[kind](content);
}

/** Values in a form in which any difference of type or content shows. */
function shown(value) {
  if (Array.isArray(value)) return `[${value.map(shown)}]`;
  if (value instanceof Map) return `{${[...value].map(shown).sort()}}`;
  if (value instanceof Uint8Array) return `bytes ${Buffer.from(value).toString("hex")}`;
  const type = Object.keys(TYPES).find((name) => TYPES[name] === value);
  return type ? `type ${type}` : `${value?.constructor.name} ${value}`;
}

/** Nothing here has protobuf messages or namespaces. */
const needsProtobuf = (one) =>
  one.container || /objectValue|TestAllTypes|google\.protobuf\.\w+\{/.test(JSON.stringify(one));

const cases = tests.suites
  .filter(({ name }) => CORE.split(" ").includes(name))
  .flatMap((file) =>
    file.suites.flatMap((section) =>
      section.tests.map(({ original }) => ({ ...original, name: `${file.name}/${section.name}/${original.name}` })),
    ),
  )
  .filter((one) => !needsProtobuf(one));

function conforms({ expr, bindings = {}, value = { boolValue: true }, evalError }) {
  const bound = new Map(Object.entries(bindings).map(([name, { value }]) => [name, read(value)]));
  let result: unknown;
  try {
    result = compileExpression(expr).evaluate(new Scope({}, { bound }));
  } catch {
    return Boolean(evalError);
  }
  return !evalError && shown(result) === shown(read(value));
}

test("the core cases pass, but for exactly the known differences", () => {
  expect(cases.length).toBeGreaterThan(1000);
  const failing = cases.filter((one) => !conforms(one)).map(({ name }) => name);
  expect(failing.toSorted()).toEqual(Object.values(DIFFERENCES).flat().toSorted());
});

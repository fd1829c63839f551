import type { Json } from "../../../common/json.ts";
import { loadSettings } from "../../../config/settings.ts";
import { runTest, type TestResult } from "../../../language/testing/run-test.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { writeYaml } from "../../../language/write-yaml.ts";
import { count, type JsonOption, print } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";

export async function test(paths: string[], options: JsonOption): Promise<void> {
  const { files, problems, catalogue } = readWorkspace(loadSettings(), paths);
  const tests: TestResult[] = [];
  for (const { definition, path, tests: fences } of files) {
    if (!definition) continue;
    for (const fence of fences) tests.push(await runTest(fence, definition, path, catalogue));
  }
  const failed = tests.filter(({ passed }) => !passed).length;
  if (failed > 0 || hasErrors(problems)) process.exitCode = 1;

  print(options, { tests, problems }, () => {
    const broken = files.filter(({ definition }) => !definition).length;
    const untested = files.filter(({ definition, tests }) => definition && tests.length === 0).length;
    const summary = [
      `${count(tests.length - failed, "test")} passed`,
      failed > 0 && `${failed} failed`,
      broken > 0 && `${count(broken, "file")} with errors not tested`,
      untested > 0 && `${count(untested, "definition")} without a test`,
    ];
    const parts = [
      tests.map(describeResult).join("\n"),
      describeProblems(problems),
      `${summary.filter(Boolean).join(", ")}.`,
    ];
    return parts.filter(Boolean).join("\n\n");
  });
}

function describeResult(result: TestResult): string {
  const { file, line, definition, name, passed, errors, differences, rules, notes } = result;
  if (passed) return `pass  ${definition}: ${name}`;
  const details = [
    ...errors,
    ...differences.flatMap(({ path, expected, actual }) => [`${path} (- expected, + got)`, ...diff(expected, actual)]),
    ...rules
      .filter(({ outcome }) => outcome === "not_matched")
      .map(({ rule, reason }) => `rule ${rule} did not match: ${reason}`),
    ...notes,
  ];
  return [`FAIL  ${definition}: ${name} (${file}:${line})`, ...details.map((detail) => `      ${detail}`)].join("\n");
}

/** Both values as YAML, which can be pasted into the test. Lines that they share at either end are shown once. */
function diff(expected: Json, actual: Json): string[] {
  const [before, after] = [linesOf(expected), linesOf(actual)];
  const shared = (index: number): boolean => before.at(index) !== undefined && before.at(index) === after.at(index);
  const head: string[] = [];
  const tail: string[] = [];
  for (; shared(0); after.shift()) head.push(`  ${before.shift()}`);
  for (; shared(-1); after.pop()) tail.unshift(`  ${before.pop()}`);
  return [...head, ...before.map((line) => `- ${line}`), ...after.map((line) => `+ ${line}`), ...tail];
}

function linesOf(value: Json): string[] {
  return writeYaml(value).split("\n");
}

/** From the bytes of one Markdown file to a checked ActivityDefinition, with every problem that one pass can find. */

import { actionNamed } from "../../actions/registry.ts";
import type { DefinitionSource, Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Instruction, Rule } from "../definition.ts";
import { limitingPatterns } from "../expressions/written-patterns.ts";
import type { MarkdownDocument } from "../files/document.ts";
import { parseYaml, type Yaml } from "../files/yaml.ts";
import { checkAgainstPolicy } from "../policy/check-definition.ts";
import { hasError, type Problem } from "../problem.ts";
import { readSourceFile } from "../source-files.ts";
import type { FileScope } from "./checker.ts";
import { readFrontmatter } from "./frontmatter.ts";
import { readInstruction } from "./instruction.ts";
import { readRule } from "./rule.ts";
import { type DefinitionTest, readTest } from "./test-fence.ts";

export interface FileLocation {
  source: Pick<DefinitionSource, "name" | "prefix">;
  /** The path inside the source. */
  file: string;
  /** The path that opens it, and that problems show. */
  path: string;
}

export interface DefinitionFile extends FileLocation {
  /** Known also for a broken file, unless the id itself cannot be read. */
  id: string | null;
  idLine: number;
  /** Whether it has `renamed_from: []`, which says that it takes the place of no other definition. */
  claimsToBeNew?: boolean;
  /** Null when any problem is an error, unless all of those are things that the policy refuses. */
  definition: ActivityDefinition | null;
  /** The file that `definition` was read from. */
  text?: string;
  tests: DefinitionTest[];
  problems: Problem[];
}

const KINDS = ["rule", "instruction", "test"];

/** Without `bytes` it reads the file. It does not throw for anything that a file can hold. */
export function parseDefinition(location: FileLocation, vocabulary: Vocabulary, bytes?: Uint8Array): DefinitionFile {
  const document = readSourceFile(location.path, bytes, KINDS);
  return limitingPatterns(() => readParts(location, document, vocabulary));
}

export function unreadFile(location: FileLocation, message: string): DefinitionFile {
  const problem: Problem = { file: location.path, line: 1, severity: "error", message };
  return { ...location, id: null, idLine: 1, definition: null, tests: [], problems: [problem] };
}

function readParts(location: FileLocation, document: MarkdownDocument, vocabulary: Vocabulary): DefinitionFile {
  const { source, file, path } = location;
  const { problems } = document;
  const report = (line: number, message: string, severity: Problem["severity"] = "error"): void => {
    problems.push({ file: path, line, severity, message });
  };
  const header = document.frontmatter;
  const frontmatter = header && readFrontmatter(header, file, vocabulary);
  const fileScope: FileScope = {
    vocabulary,
    timezone: "UTC",
    triggers: [],
    params: {},
    context_sources: [],
    ...(frontmatter ?? { unreadable: true }),
  };

  const rules: Rule[] = [];
  const instructions: Instruction[] = [];
  const parts = new Map<string, Yaml>();
  const fences = document.fences.filter(({ kind }) => kind !== "test");
  for (const fence of fences) {
    const yaml = parseYaml(fence, problems);
    if (!yaml) continue;
    const part = (fence.kind === "rule" ? readRule : readInstruction)(yaml, fence.line - 1, fileScope);
    if (!part?.id) continue;
    const first = parts.get(part.id)?.lineOf(["id"]);
    if (first) yaml.report(["id"], `duplicate id "${part.id}": it is also used at ${path}:${first}; rename one`);
    else parts.set(part.id, yaml);
    if ("steps" in part) rules.push(part);
    else instructions.push(part);
  }

  const allRead = rules.length + instructions.length === fences.length && document.problems.length === 0;
  if (allRead && fences.length === 0) report(1, "a definition needs at least one ```rule or ```instruction fence");
  const resolving = rules.find((rule) => hasKeyStep(rule, "resolves"));
  if (allRead && resolving && !rules.some((rule) => hasKeyStep(rule, "opens"))) {
    const message = 'this rule resolves a key, but no task of this definition has a "key", and it sees no other\'s';
    report(resolving.line, message, "warning");
  }

  const contexts = [fileScope, ...rules].flatMap((owner) => owner.context_sources);
  const declared = allRead
    ? { ids: [...parts.keys()], instructions: instructions.map(({ id }) => id), contexts, rules }
    : null;
  const tests = document.fences.flatMap((fence) => {
    const yaml = fence.kind === "test" ? parseYaml(fence, problems) : null;
    return (yaml && readTest(yaml, fence.line - 1, fileScope, declared)) ?? [];
  });

  const prefixed = (id: string): string => (source.prefix ? `${source.prefix}.${id}` : id);
  const id = frontmatter?.id ? prefixed(frontmatter.id) : null;
  const idLine = header && "id" in Object(header.value) ? header.lineOf(["id"]) : 1;
  const result = { ...location, id, idLine, definition: null, tests, problems };
  if (!header || !frontmatter || hasError(problems)) return result;
  const definition: ActivityDefinition = {
    ...frontmatter,
    id: prefixed(frontmatter.id),
    renamed_from: frontmatter.renamed_from.map(prefixed),
    source: source.name,
    file,
    prose: document.prose,
    rules,
    instructions,
  };
  // The definition stays usable: a run refuses the same things, step by step, and can be retried once they are allowed.
  checkAgainstPolicy(definition, header, parts, vocabulary.policy);
  const claimsToBeNew = Object(header.value).renamed_from?.length === 0;
  return { ...result, definition, text: document.text, claimsToBeNew };
}

function hasKeyStep(rule: Rule, does: "opens" | "resolves"): boolean {
  return rule.steps.some((step) => actionNamed(step.action).key === does);
}

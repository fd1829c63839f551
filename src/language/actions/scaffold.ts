/** The files that `new action` writes. */
import type { OperatorAction } from "./operator-action.ts";

const MODULE = `/** Gets the step's input. What it returns is the output, and an error that it throws fails the step. */
export default async function run(input, { secrets, idempotencyKey, signal }) {
  return { text: \`Hello, \${input.name}\` };
}
`;

/** By their names in the folder of actions. The action's own file is the first. */
export function scaffoldAction(name: string, runner: OperatorAction["runner"]["type"]): [file: string, text: string][] {
  const how = {
    function: `function:\n  module: ./${name}.mjs`,
    command: 'command:\n  argv: [echo, "Hello, {{ input.name }}"]',
    http: 'variables: [SERVICE_URL]\nhttp:\n  url: "{{ variables.SERVICE_URL }}/greetings/{{ input.name }}"',
  };
  const text = `---
name: ${name}
version: 1
status: published
input:
  type: object
  properties:
    name: { type: string, default: world }
output:
  type: object
  properties:
    text: { type: string }
timeout: 30s
retry: { attempts: 1 }    # More only if running it twice does no harm.
secrets: []               # Names of variables in the worker's environment.
${how[runner]}
---
Greets somebody.

A rule uses it like this, and later steps read \`steps.greet.output.text\`:

\`\`\`yaml
steps:
  - id: greet
    action: ${name}
    with: { name: you }
\`\`\`
`;
  const action: [string, string] = [`${name}.md`, text];
  return runner === "function" ? [action, [`${name}.mjs`, MODULE]] : [action];
}

/** Which costly fields of a context source a definition may read. It errs on the side of fetching. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { memoizeWeakly } from "../../common/memoize.ts";
import { contextType, descriptorOf } from "../../context/lookup.ts";
import type { ActivityDefinition, ContextSource } from "../definition.ts";
import { bindingOf, childrenOf } from "../expressions/syntax.ts";
import { memberType } from "../expressions/types.ts";
import { isBlock } from "../templates/blocks.ts";
import type { Template } from "../templates/template.ts";
import { readsSource, templatesOf } from "./rule-reads.ts";

/** These give a number or a truth value, whatever they are given. */
const SUMMARIES = new Set(["size", "has", "all", "exists", "exists_one", "==", "!=", "in", "&&", "||", "!_"]);

const ofDefinition = memoizeWeakly((definition: ActivityDefinition) =>
  memoizeWeakly((source: ContextSource): string[] => {
    const { costly = [] } = descriptorOf(source);
    const tracer = new ItemTracer(source);
    for (const part of [...definition.rules, ...definition.instructions]) {
      const { list, rest } = templatesOf(part, definition);
      if (!readsSource([...list, ...rest], source.name)) continue;
      // An item that is written out whole, or passed to an action or a model, shows all its fields.
      if (tracer.showsItems(rest, tracer.showsItems(list, []) ? ["item"] : [])) return costly;
    }
    return costly.filter((field) => tracer.names.has(field));
  }),
);

export function costlyFieldsRead(source: ContextSource, definition: ActivityDefinition): string[] {
  return ofDefinition(definition)(source);
}

/** Follows a source's items through expressions. `holders` are the variables that may hold whole items. */
class ItemTracer {
  /** Each name met so far that could select a field. */
  readonly names = new Set<string>();

  constructor(private readonly source: ContextSource) {}

  showsItems(template: Template, holders: string[]): boolean {
    return template.some((part) => {
      if (typeof part === "string") return false;
      const holds = this.holdsItems(part.expression.node, holders);
      if (!isBlock(part)) return holds;
      // Of a map's key and value, only the value can.
      const inner = [...holders.filter((name) => !part.names.includes(name)), ...(holds ? part.names.slice(-1) : [])];
      return this.showsItems(part.body, inner) || this.showsItems(part.otherwise, holders);
    });
  }

  private holdsItems(node: ASTNode, holders: string[]): boolean {
    const inAny = (nodes: ASTNode[], inner: string[]): boolean =>
      nodes.map((one) => this.holdsItems(one, inner)).includes(true);

    if (node.op === "value" && typeof node.args === "string") this.names.add(node.args);
    if (node.op === "id") return node.args === "context" || holders.includes(node.args);
    if (node.op === "." || node.op === ".?") {
      const [holder, field] = node.args;
      if (holder.op === "id" && holder.args === "context") return field === this.source.name;
      this.names.add(field);
      const type = contextType(this.source);
      return this.holdsItems(holder, holders) && !memberType(type.kind === "list" ? type.of : type, field);
    }
    const binding = bindingOf(node);
    if (!binding) {
      const operation = node.op === "call" || node.op === "rcall" ? node.args[0] : node.op;
      return inAny(childrenOf(node), holders) && !SUMMARIES.has(operation);
    }
    const { macro, name, value, body } = binding;
    const isHolder = this.holdsItems(value, holders);
    const inBody = inAny(body, [...holders.filter((other) => other !== name), ...(isHolder ? [name] : [])]);
    return !SUMMARIES.has(macro) && (inBody || (isHolder && macro !== "map" && macro !== "bind"));
  }
}

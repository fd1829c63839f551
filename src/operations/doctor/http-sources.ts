/** Whether the connections and hosts that definitions name can be used. Nothing is asked, since a `path` needs a run. */
import { messageOf } from "../../common/errors.ts";
import { type Finding, failed, ok } from "../../common/finding.ts";
import { groupBy } from "../../common/group-by.ts";
import { connectionOf } from "../../context/http/request.ts";
import { type HttpSettings, routeOf } from "../../fetching/routes.ts";
import type { ActivityDefinition, ContextSource } from "../../language/definition.ts";

/** Nothing where no definition has such a source. */
export function checkHttpSources(settings: HttpSettings, definitions: Iterable<ActivityDefinition>): Finding[] {
  const uses = [...definitions]
    .filter(({ status }) => status === "active")
    .flatMap(({ id, context_sources, rules }) =>
      [...context_sources, ...rules.flatMap((rule) => rule.context_sources)]
        .filter((source) => source.connection || source.url)
        .map((source) => ({ id, reason: whyUnusable(source, settings) })),
    );
  const failures = [...groupBy(uses, ({ reason }) => reason)].filter(([reason]) => reason);
  if (failures.length === 0)
    return uses.length > 0 ? [ok("Their connections are set up, and their hosts allowed.")] : [];
  return failures.map(([reason, some]) =>
    failed(`${[...new Set(some.map(({ id }) => id))].slice(0, 3).join(", ")}: ${reason}.`),
  );
}

function whyUnusable(source: ContextSource, settings: HttpSettings): string {
  const connection = connectionOf(source);
  // A host that comes from `{{ }}` shows only in a run.
  const [url = null] = /^https?:\/\/[^/?#{]+(?=[/?#]|$)/i.exec(String(source.url)) ?? [];
  try {
    if (connection || url) routeOf({ connection, url, path: null }, settings);
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

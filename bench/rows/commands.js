import { byTurns, timed } from "../lib/measure.js";
import { CASES, LEFT_OUT } from "./commands-cases.js";
import { createSite } from "./commands-site.js";

/** A command or a route without a case is a fault, so that a new one cannot go unmeasured. */
async function requireAll(site, report) {
  const { paths } = await site.request("GET /api/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const { stdout } = await site.cli(["help", "--all"]);
  const names = [...stdout.matchAll(/^ {2}([a-z][a-z-]*) .* {2}\S/gm)].map(([, name]) => name);
  const covered = CASES.flatMap(({ route, command }) => [route?.split("?")[0], command?.split(" ")[0]]);
  const missing = [...routes, ...names].filter((name) => !covered.includes(name) && !LEFT_OUT.includes(name));
  if (missing.length > 0) report.fault(`bench/rows/commands-cases.js has no case for ${missing.join(", ")}`);
}

export const commands = {
  title: "each command and route, in a large project and in a small one",
  size: 50_000,
  smoke: 1000,
  async run(lab, report, { rounds, size, only, smoke }) {
    // Each turn may use up one thing of each kind, and a route's first turn only warms up.
    const uses = 2 * rounds + 1;
    const sites = [await createSite(lab, "large", size, uses), await createSite(lab, "small", 1000, uses)];
    await requireAll(sites[1], report);

    async function measure(label, { prepare }, warmUps, act) {
      if (!label?.includes(only)) return;
      async function once(site) {
        const id = await prepare?.(site);
        return timed(() => act(site, id));
      }
      try {
        await byTurns(sites, warmUps, once);
        const results = await byTurns(sites, rounds, once);
        const series = sites.map(({ name }, index) => ({ name, values: results[index] }));
        report.compare(label, "ms", series, { detail: true });
      } catch (error) {
        report.fault(`${label}: ${error.message}`);
      }
    }

    for (const one of CASES) {
      const { route, body, command, act } = one;
      await measure(route, one, smoke ? 0 : 1, act ?? ((site, id) => site.request(route, id, body?.(id, site))));
      await measure(command, one, 0, act ?? ((site, id) => site.cli(command.replace("{id}", id).split(" "))));
    }
  },
};

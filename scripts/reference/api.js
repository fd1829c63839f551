// The routes of the API, from their declarations.
import { ROUTES } from "../../src/api/plugin.ts";
import { publishDeclaration } from "../../src/api/routes/events.ts";
import { code, codes, table } from "./markdown.js";

const PAGING = ["limit", "cursor"];

function rowOf({ method, url, config, schema }) {
  const keys = Object.keys((schema.body ?? schema.querystring).shape);
  return [
    code(`${method} ${url.replace(":id", "{id}")}`),
    config.scope,
    schema.summary,
    codes(keys.filter((key) => !PAGING.includes(key))),
    config.command ? code(config.command) : "",
  ];
}

function routeTable() {
  const routes = [...ROUTES.map((route) => route({})), { method: "POST", url: "/api/events", ...publishDeclaration }];
  routes.sort((a, b) => a.url.localeCompare(b.url, "en") || a.method.localeCompare(b.method, "en"));
  return table(["Route", "Scope", "Does", "Input", "Command"], routes.map(rowOf));
}

export const apiRegions = { routes: routeTable };

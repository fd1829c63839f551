/** The stylesheet: first what all pages share, then what single pages add. */
import approvals from "./approvals.css?raw" with { type: "text" };
import base from "./base.css?raw" with { type: "text" };
import chart from "./chart.css?raw" with { type: "text" };
import layout from "./layout.css?raw" with { type: "text" };
import overview from "./overview.css?raw" with { type: "text" };
import parts from "./parts.css?raw" with { type: "text" };
import runs from "./runs.css?raw" with { type: "text" };
import workbench from "./try.css?raw" with { type: "text" };

export const CSS = [base, layout, parts, chart, approvals, overview, runs, workbench].join("\n");

/** Activity as bars. Events outnumber the rest by far, so each series has a row and a scale of its own. */
import { DateTime } from "luxon";
import { type Html, html } from "./html.ts";
import { counted, number, words } from "./parts.ts";

const NOUNS = { events: "event", runs: "run", tasks: "task", failed_runs: "failed run" };
type Series = keyof typeof NOUNS;

type Bucket = { at: string } & Record<Series, number>;

/** In pixels. Widths are in percent, so that the chart fits any screen while its text keeps its size. */
const ROW = 74;
const BAR = 42;
const AXIS = 22;
const LABELS = 6;

export function chart(
  buckets: Bucket[],
  per: "hour" | "day",
  series: Series[] = ["events", "tasks", "failed_runs"],
): Html {
  const x = (place: number): string => `${((100 * place) / buckets.length).toFixed(2)}%`;
  const when = (at: string): string =>
    DateTime.fromISO(at, { zone: "utc", locale: "en" }).toFormat(per === "hour" ? "HH:mm" : "d MMM");
  const total = (key: Series): number => buckets.reduce((sum, bucket) => sum + bucket[key], 0);

  const rows = series.map((key, row) => {
    const noun = NOUNS[key];
    const floor = ROW * (row + 1);
    const most = Math.max(...buckets.map((bucket) => bucket[key]));
    const bars = buckets.map((bucket, place) => {
      if (bucket[key] === 0) return null;
      const height = Math.max(2, Math.round((BAR * bucket[key]) / most));
      return html`<rect x="${x(place + 0.12)}" y="${floor - height}" width="${x(0.76)}" height="${height}" rx="2">
        <title>${when(bucket.at)}: ${counted(bucket[key], noun)}</title></rect>`;
    });
    return html`<g class="${key}">
      <text class="total" y="${floor - BAR - 8}">${counted(total(key), noun)}</text>
      ${most > 0 && html`<text x="100%" y="${floor - BAR - 8}" text-anchor="end">up to ${number(most)} per ${per}</text>`}
      ${bars}<line x2="100%" y1="${floor + 0.5}" y2="${floor + 0.5}"/></g>`;
  });
  const height = ROW * series.length + AXIS;
  const labels = buckets.map(
    ({ at }, place) =>
      place % Math.ceil(buckets.length / LABELS) === 0 &&
      html`<text x="${x(place + 0.12)}" y="${height - 4}">${when(at)}</text>`,
  );
  const summary = series.map((key) => counted(total(key), NOUNS[key])).join(", ");
  // A bar's own title is out of reach for a keyboard, a finger and a screen reader.
  const busy = buckets.filter((bucket) => series.some((key) => bucket[key] > 0));
  const table = html`<details><summary>As a table</summary><table class="numbers">
    <thead><tr><th scope="col">${words(per)}</th>${series.map((key) => html`<th scope="col">${words(key)}</th>`)}</tr></thead>
    <tbody>${busy.map(
      (bucket) =>
        html`<tr><th scope="row">${when(bucket.at)}</th>${series.map((key) => html`<td>${number(bucket[key])}</td>`)}</tr>`,
    )}</tbody></table></details>`;
  return html`<svg class="chart" height="${height}" role="img" aria-label="${summary}">${rows}${labels}</svg>
    ${busy.length > 0 && table}`;
}

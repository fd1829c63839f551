import { WEEK } from "../duration.ts";
import { clockChange, offsetAt } from "./zone.ts";

/** What a zone's clocks will do, up to the last year that a Temporal Schedule can name. */
export interface ZoneRules {
  /** For each offset, the months (1 to 12, in UTC) in which it is ever in force. */
  monthsByOffset: Map<number, Set<number>>;
  /** Where the clocks jump forward: at the instant `at`, from one wall time to another. */
  gaps: { at: number; from: number; to: number }[];
}

const LAST_YEAR = 2100;
const known = new Map<string, ZoneRules>();

export function zoneRules(zone: string, firstYear: number): ZoneRules {
  const rules = known.get(`${zone} ${firstYear}`) ?? survey(zone, firstYear);
  known.set(`${zone} ${firstYear}`, rules);
  return rules;
}

/** JavaScript does not list a zone's changes, so look once a week. No offset lasts less than that. */
function survey(zone: string, firstYear: number): ZoneRules {
  const rules: ZoneRules = { monthsByOffset: new Map(), gaps: [] };
  let last = Date.UTC(firstYear, 0);
  let offset = offsetAt(last, zone);
  for (let month = 0; firstYear + month / 12 < LAST_YEAR + 1; month++) {
    const note = (): void => {
      rules.monthsByOffset.set(offset, (rules.monthsByOffset.get(offset) ?? new Set<number>()).add((month % 12) + 1));
    };
    note();
    for (const end = Date.UTC(firstYear, month + 1); last < end; ) {
      const time = Math.min(last + WEEK, end);
      const next = offsetAt(time, zone);
      if (next > offset) {
        const at = clockChange(last, time, zone);
        rules.gaps.push({ at, from: at + offset, to: at + next });
      }
      [last, offset] = [time, next];
      note();
    }
  }
  return rules;
}

/** The slips in a written-out date format, from each of which Luxon would make a wrong text in silence. */
import { ExpressionError } from "./error.ts";
import { checkFormat } from "./functions/dates.ts";

/** Luxon writes any other run of one letter as it is. */
const TOKEN =
  /^(?:y{1,2}|y{4}|y{6}|[MLG]{1,5}|[EcZ]{1,5}|[tTfF]{1,4}|u{1,3}|[dHhmsWnq]{1,2}|kk|kkkk|ii|iiii|o|ooo|S|SSS|[azXx])$/;
/** What follows a token without a gap, as in `yyyyMMdd`, `h:mma` and `ddMMMyy`. Others so joined spell a word. */
const JOINED = /^(?:[yMLdHhmsSkW]+a?Z*|Z+|Qq)$/;

function unquoted(format: string): string {
  return format.replace(/'[^']*'/g, " ");
}

export function checkWrittenFormat(format: string): void {
  const tokens = unquoted(checkFormat(format));
  if (tokens.includes("'")) throw new ExpressionError("the date format has a ' without its closing one");
  for (const word of tokens.match(/[a-z]+/gi) ?? []) {
    const runs = word.replace(/^Q(?=q$)/, "").match(/(.)\1*/g) ?? [];
    if (runs.every((run) => TOKEN.test(run)) && (runs.length === 1 || JOINED.test(word))) continue;
    const cure = /^d{3,4}$/.test(word)
      ? "write EEE or EEEE for the weekday"
      : "put words and other letters in 'quotes', as in yyyy-MM-dd'T'HH:mm";
    throw new ExpressionError(`in a date format, "${word}" is not a token such as yyyy, MM or dd; ${cure}`);
  }
  if (/[Hh]:MM/.test(tokens)) throw new ExpressionError("in a date format, MM is the month; write mm for the minute");
  if (/m/.test(tokens) && /[yd]/.test(tokens) && !/[HhML]/.test(tokens)) {
    throw new ExpressionError("in a date format, mm is the minute; write MM for the month");
  }
}

/** For a valid format that is right on most days, or for half of each. */
export function doubtAboutFormat(format: string): string | null {
  const tokens = unquoted(format);
  if (/W/.test(tokens) && /y/.test(tokens) && !/[dML]/.test(tokens)) {
    return "1 January 2027 is in week 53 of 2026, and yyyy gives 2027; write kkkk for the week's year";
  }
  if (/k/.test(tokens) && !/W/.test(tokens))
    return "kk is the year of the ISO week; write yyyy for the year, or HH for the hour";
  return /h/.test(tokens) && !/a/.test(tokens) ? "hh counts to 12; write HH, or add a for AM and PM" : null;
}

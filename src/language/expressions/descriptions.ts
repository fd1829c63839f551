/** What the editor and the reference say of an expression's variables and functions. Nothing that checks or runs loads this. */

export const VARIABLE_DESCRIPTIONS: Record<string, string> = {
  event: "The event's attributes. In a debounced burst, those of the newest event.",
  events: "The attributes of each event of a debounced burst, oldest first. Without debounce, the one event.",
  context: "The value of each context source, by its name.",
  params: "The params of a manual run. In other runs, their defaults.",
  item: "The current element of `for_each`.",
  steps:
    "Each earlier step by its id, with its `status` (`done`, `failed` or `skipped`), `code`, `output` and `error`.",
  run: "The run's `definition`, `event_id` and `event_type`. The last two are empty without an event.",
  now: "The time of the event or the occurrence. It is never the wall clock.",
};

/** A description, and then a call of each function that it is true of. */
type Row = [description: string, ...usages: string[]];

const GROUPS: Record<string, Row[]> = {
  "absent values": [
    ['The fallback when any step of the path is missing or null, or the value is `""`.', 'default(a.b.c, "none")'],
    ["Whether it is there and not null.", "has(a.b.c)"],
    ['The fallback when a step that is marked with `?` is missing. It keeps `""`.', 'a.?b.?c.orValue("none")'],
  ],
  text: [
    ["Whether `t` is there.", "s.contains(t)", "s.startsWith(t)", "s.endsWith(t)"],
    ["The comparison in any letter case.", "s.containsIgnoreCase(t)", "s.equalsIgnoreCase(t)"],
    [
      "Whether all of `s` matches a glob or a list of globs. `*` and `?` stop at `/`, and `**` does not. `[a-z]` and `{a,b}` work too. A glob that starts with `!` leaves out, and `\\!` is the character.",
      's.glob(["docs/**", "!**/*.png"])',
    ],
    [
      "Whether the RE2 pattern matches somewhere. `(?i)` ignores case. There is no look-around.",
      's.matches(r"^v\\d+")',
    ],
    ['The first match, or `""`. If the pattern has a group, that group.', "s.extract(pattern)"],
    ["A list of all matches. If the pattern has a group, of that group.", "s.extractAll(pattern)"],
    ["`s` with every match replaced.", "s.replace(old, new)", 's.replaceRegex(pattern, "$1")'],
    ["`s` in lower case.", "s.lower()", "s.lowerAscii()"],
    ["`s` in upper case.", "s.upper()", "s.upperAscii()"],
    ["`s` without white space at its ends.", "s.trim()"],
    ["`s` without `t` at that end.", "s.trimPrefix(t)", "s.trimSuffix(t)"],
    ["Lower case, with `-` for each run of spaces and signs. Letters of every script and emoji stay.", "s.slug()"],
    ["At most that many characters. It ends in `…` when it was cut.", "s.truncate(80)"],
    ["That part of `s`.", "s.firstLine()", "s.substring(from, to)"],
    ["A list of its parts.", "s.split(separator)", "s.lines()"],
    ["The position of `t`, or -1.", "s.indexOf(t)", "s.lastIndexOf(t)"],
    ["`s` encoded as one part of a URL.", "s.urlEncode()"],
    ["`@ana @ben` for a name or a list, as mentions that notify.", "mention(names)"],
    ["`acme/app#12` as a live reference, or `acme/app!12` for a merge request.", "ref(repo, number)"],
    ["The value that the JSON text holds. Its fields are not typed.", "fromJson(s)"],
    ["`major`, `minor`, `patch`, `prerelease` and `build` of `v1.2.3-rc.1`, `app-v1.2.3` or `1.2`.", "semver(tag)"],
    ["Whether `semver` can read it.", "isSemver(tag)"],
    ["-1, 0 or 1, as `a` is an earlier, the same or a later version.", "compareSemver(a, b)"],
    ["The value as text.", "string(x)"],
    [
      'The value as a number. A text that is no decimal number, such as `""`, is an error.',
      "int(x)",
      "uint(x)",
      "double(x)",
    ],
    ["The nearest whole number.", "round(x)"],
  ],
  "lists and maps": [
    ["The length of a list, a map or a text.", "size(x)"],
    ["Whether any element passes.", "list.exists(x, test)"],
    ["Whether every element passes.", "list.all(x, test)"],
    ["Whether exactly one element passes.", "list.exists_one(x, test)"],
    ["The elements that pass.", "list.filter(x, test)"],
    ["A list of the value for each element.", "list.map(x, value)"],
    [
      'A map from each key, as text, to its elements. With a list as its key, an element is in the group of each entry. An empty list or null gives the group `""`.',
      "list.groupBy(x, key)",
    ],
    ["A new list.", "list.flatten()", "list.distinct()", "list.sort()", "list.reverse()"],
    ["A part of the list. A negative place counts from the end.", "list.slice(from, to)"],
    ["The elements as one text.", 'list.join(", ")'],
    ["The sum of the numbers.", "list.sum()"],
    ["A list, sorted by key. Keys sort by character code, so `B` comes before `a`.", "map.keys()", "map.values()"],
    ["The expression, in which `name` stands for the value.", "cel.bind(name, value, expression)"],
  ],
  dates: [
    ["The local date, such as `2027-01-04`.", "t.date()"],
    ["Text, by Luxon's tokens. Other letters go in `'…'`.", 't.format("d MMMM yyyy, HH:mm")'],
    ["A number that counts from 1.", "t.year()", "t.quarter()", "t.month()", "t.day()"],
    ["1 for Monday, up to 7 for Sunday.", "t.weekday()"],
    ["The ISO week.", "t.isoWeek()"],
    ["The year that the ISO week belongs to.", "t.isoWeekYear()"],
    ["The English name.", "t.monthName()", "t.weekdayName()"],
    [
      "The same local time on another date. `n` may be negative.",
      "t.addDays(n)",
      "t.addWeeks(n)",
      "t.addMonths(n)",
      "t.addYears(n)",
    ],
    [
      "The same local time, up to 1,000 working days later or earlier. With 0, a day off gives the next working day.",
      "t.addWorkingDays(n)",
    ],
    [
      "The whole working days from `a` to `b`. From Friday at 10:00, it becomes 1 on Monday at 10:00. It is negative when `b` is first.",
      "workingDaysBetween(a, b)",
    ],
    ["That end of the `hour`, `day`, `week`, `month`, `quarter` or `year`.", 't.startOf("week")', 't.endOf("month")'],
    ["A time, from text or from Unix seconds. Without an offset it is local.", 'timestamp("2027-01-04T09:00:00Z")'],
    ["A duration. The units are `ms`, `s`, `m`, `h`, `d` (24 hours) and `w`.", 'duration("1d12h")'],
    ["A duration in whole days.", "d.getDays()"],
    [
      "A whole duration in that unit, or that part of a time.",
      "d.getHours()",
      "d.getMinutes()",
      "d.getSeconds()",
      "d.getMilliseconds()",
    ],
    ["CEL's name for that part of a time. It also takes a zone.", "t.getFullYear()", "t.getDate()"],
    [
      "CEL's name for that part of a time, counted from 0. Sunday is 0.",
      "t.getMonth()",
      "t.getDayOfMonth()",
      "t.getDayOfYear()",
      "t.getDayOfWeek()",
    ],
  ],
};

export interface FunctionDescription {
  name: string;
  group: string;
  /** A call of it, such as `s.truncate(80)`. */
  usage: string;
  description: string;
}

export const FUNCTION_DESCRIPTIONS: FunctionDescription[] = Object.entries(GROUPS).flatMap(([group, rows]) =>
  rows.flatMap(([description, ...usages]) =>
    usages.map((usage) => ({ name: usage.replace(/\(.*/, "").replace(/.*\./, ""), group, usage, description })),
  ),
);

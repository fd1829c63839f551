import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Budget, MAPPING_WORK } from "../../../src/language/expressions/budget.ts";
import { checkExpression } from "../../../src/language/expressions/check.ts";
import { compileExpression } from "../../../src/language/expressions/expression.ts";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { DYN, INT, listOf, objectOf, STRING, TIMESTAMP } from "../../../src/language/expressions/types.ts";

const types = {
  event: objectOf({
    branch: STRING,
    body: STRING,
    count: INT,
    absent: INT,
    ratio: { kind: "double" },
    at: TIMESTAMP,
    took: { kind: "duration" },
    files: listOf(STRING),
    owner: objectOf({ name: STRING, since: TIMESTAMP }),
  }),
  payload: DYN,
  now: TIMESTAMP,
};
const values = {
  event: {
    branch: "Release/1.2",
    body: null,
    count: 3,
    ratio: 2,
    at: "2027-01-01T10:00:00Z",
    took: "90s",
    files: ["db/a.sql", "README.md", "src/x/y.ts"],
  },
  payload: JSON.parse(
    '{"n": 7, "half": 0.5, "none": null, "commits": [{"added": ["a"], "by": null}, {"added": ["b", "a"], "by": {"name": "ana"}}], "odd": {"constructor": 1, "__proto__": {"x": 2}}}',
  ),
  now: "2026-12-31T23:30:00Z",
};

function evaluate(source, options = {}) {
  return compileExpression(source).json(
    new Scope(values, { types, calendar: { timezone: "Europe/Berlin", triggers: [] }, ...options }),
  );
}

describe("an expression that passes the check gives", () => {
  test.each([
    ["event.count + 1", 4],
    ["(1 + 2) * 3 - -1", 10],
    ["event.count / 2", 1],
    ["\u00a0event.count\u00a0==\u202f3 ? 'a\u00a0b' : ''", "a\u00a0b"],
    ["event.count / event.ratio", 1.5],
    ["event.count * 0.5 + payload.half", 2],
    ["event.ratio == 2 && 2 == event.ratio && payload.n == 7.0 && event.count < 3.5", true],
    ["payload.n % 2", 1],
    ["payload.n in [7, 8] && payload.n != 'x'", true],
    ["round(event.count / 2.0)", 2],
    ["[event.body, event.absent, event.owner.name]", ["", 0, ""]],
    ["[event.owner, event.owner.since]", [{}, "1970-01-01T00:00:00Z"]],
    ["[has(event.body), has(event.count), has(payload.none.deep), 'count' in event]", [false, true, false, true]],
    ["[default(event.body, 'none'), default(event.absent, 5), default(event.count, 5)]", ["none", 5, 3]],
    ["default(payload.none.deep[0], 'x')", "x"],
    ["default(payload.missing, [])", []],
    ["payload.?none.?deep.orValue('x')", "x"],
    ["payload.?none.orValue('x') + string(payload.?n.orValue(0))", "x7"],
    ["payload.commits.map(c, default(c.by.name, '?'))", ["?", "ana"]],
    ["payload.commits.map(c, c.?by.?name.orValue('?'))", ["?", "ana"]],
    ["payload.commits.map(c, c.?by.orValue('?'))", ["?", { name: "ana" }]],
    ["payload.commits.filter(c, has(c.by.name)).size()", 1],
    ["payload.commits.map(c, c.added).flatten().distinct()", ["a", "b"]],
    ["[1, 1.0, '1', {'a': 1, 'b': 2}, {'b': 2, 'a': 1}].distinct()", [1, "1", { a: 1, b: 2 }]],
    ["[10, 9].sort() + [[1, 2].sum()]", [9, 10, 3]],
    ["event.files.sort().reverse().slice(0, 2).join(' ')", "src/x/y.ts db/a.sql"],
    ["[1, 2].join('-')", "1-2"],
    ["{'b': 1, 'a': 2}.keys().join() + {'b': 1, 'a': 2}.map(k, k).join() + {'b': 1, 'a': 2}.values().join()", "abab21"],
    ["{'high': 1}[default(event.body, 'high')]", 1],
    ["cel.bind(event, event.count, event * 2)", 6],
    ["event.files.exists(f, f.glob('db/**')) && !event.files.all(f, f.glob(['*.md', 'db/*']))", true],
    ["event.branch.matches('(?i)^release/')", true],
    ["event.branch.containsIgnoreCase('RELEASE') && 'É'.equalsIgnoreCase('é')", true],
    ["event.branch.extract(r'/(\\d+)') + event.branch.extract('zz')", "1"],
    ["'a-1 b-2'.extractAll(r'\\w-\\d')", ["a-1", "b-2"]],
    ["'a-1 b-2'.replaceRegex(r'(\\w)-(\\d)', '$2$$$1')", "1$a 2$b"],
    ["'a.b'.replace('.', '$&')", "a$&b"],
    ["'Acme/My  App_2'.slug()", "acme-my-app-2"],
    ["['Сборка', 'Тесты', 'ビルド (夜間)', 'हिन्दी'].map(n, n.slug())", ["сборка", "тесты", "ビルド-夜間-", "हिन्दी"]],
    [
      "['Caf\u00e9', 'Cafe\u0301', 'Build 🍎', '\u2764\ufe0f'].map(n, n.slug())",
      ["café", "café", "build-🍎", "\u2764"],
    ],
    ["event.files.filter(f, f.glob(['!**/*.md', '**', '!src/*/*.ts']))", ["db/a.sql"]],
    [String.raw`['!a'.glob(r'\!a'), '!a'.glob(['!a'] + ['b']), 'a(1)'.glob('*(1)')]`, [true, false, true]],
    ["[int('-12'), int('+007'), int(2.9), int(3u), int(event.at), uint('4')]", [-12, 7, 2, 3, 1798797600, 4]],
    ["[double('.5'), double('1e3'), double(2), double('-Inf') < 0.0]", [0.5, 1000, 2, true]],
    ["duration('2h') + event.at > event.at && (duration('2h') + event.at).year() == 2027", true],
    ["duration('1d') + duration('1d') + now - now", "2d"],
    [
      "[[].exists(x, x), [].all(x, x > 1), {}.exists(k, k == 'a'), [[]].exists(l, l.exists(x, x))]",
      [false, true, false, false],
    ],
    ["[[].map(x, x.a), [].filter(x, x), event.count > 5 ? [] : ['a'], [] + [1]]", [[], [], ["a"], [1]]],
    ["[has(payload.commits[0].by), has(payload.commits[1].by.name), has({'a': 1}.a)]", [false, true, true]],
    ["'refs/heads/x.git'.trimPrefix('refs/heads/').trimSuffix('.git').upper()", "X"],
    ["['a\\r\\nb'.firstLine(), 'a\\r\\nb'.lines(), 'a,b,c'.split(',', 2)]", ["a", ["a", "b"], ["a", "b,c"]]],
    ["['abcdef'.truncate(4), 'ab🚀c'.truncate(4), 'a b/'.urlEncode()]", ["abc…", "ab…", "a%20b%2F"]],
    ["['abab'.indexOf('b'), 'abab'.lastIndexOf('b'), size('🚀')]", [1, 3, 1]],
    ["mention(['ana', '@acme/ops', ''])", "@ana @acme/ops"],
    ["semver('v1.2.3-rc.1+b5')", { major: 1, minor: 2, patch: 3, prerelease: "rc.1", build: "b5" }],
    ["semver('app2-v10.4').major + semver('@acme/ui@3.0.1').patch", 11],
    ["[isSemver('nightly'), compareSemver('1.10.0', 'v1.9.0')]", [false, 1]],
    ["[now.date(), now.year(), now.month(), now.quarter(), now.getHours()]", ["2027-01-01", 2027, 1, 1, 0]],
    ["[now.isoWeek(), now.isoWeekYear(), now.monthName(), now.weekdayName()]", [53, 2026, "January", "Friday"]],
    ["[now.getFullYear('UTC'), now.getMonth(), now.getDayOfWeek(), now.getSeconds()]", [2026, 0, 5, 0]],
    ["now.format(\"kkkk-'W'WW, d MMM HH:mm\")", "2026-W53, 1 Jan 00:30"],
    ["[now.addMonths(-1).startOf('month'), now.endOf('quarter').date()]", ["2026-11-30T23:00:00Z", "2027-03-31"]],
    ["timestamp('2027-03-27 09:00').addDays(1)", "2027-03-28T07:00:00Z"],
    [
      "[timestamp(86400), timestamp('2027-01-04T09:00:00.123456789+01:00')]",
      ["1970-01-02T00:00:00Z", "2027-01-04T08:00:00.123Z"],
    ],
    [
      "[event.at - now, now - event.at, now + duration('1w'), event.took]",
      ["10h30m", "-10h30m", "2027-01-07T23:30:00Z", "1m30s"],
    ],
    ["[(event.at - now).getHours(), duration('-50h').getDays(), event.took > duration('1m')]", [10, -2, true]],
    ["string(now) + ' ' + string(int(timestamp(5)))", "2026-12-31T23:30:00Z 5"],
    ["payload.missing == 1 && false", false],
    ["type(payload.n) == int", true],
  ])("%s", (source, expected) => {
    expect(checkExpression(source, { variables: types }).problems).toEqual([]);
    expect(evaluate(source)).toEqual(expected);
  });
});

test.each([
  ["*.md", ["a.md", ".md"], ["docs/a.md", "amd"]],
  ["**/*.md", ["a.md", "docs/x/a.md"], ["a.mdx"]],
  ["db/**", ["db/a", "db/x/.y"], ["db", "xdb/a"]],
  ["a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]],
  ["v[0-9]?.{x,y{1,2}}", ["v10.x", "v1a.y2"], ["va0.x", "v1/.x", "v10.y"]],
  ["[!a]\\*(+),}", ["b*(+),}"], ["a*(+),}", "bb(+),}"]],
])("the glob %s", (glob, hits, misses) => {
  const matches = (text) => compileExpression("text.glob(glob)").test(new Scope({ text, glob }));
  expect([...hits, ...misses].filter(matches)).toEqual(hits);
});

test.each([
  ["payload.missing.x", 'payload has no "missing". If it may be absent, write default(payload.missing.x, …)'],
  ["payload.none.x", "payload.none is null"],
  ["event.files[5]", "event.files has 3 items"],
  ["payload.none > 1", "cannot work out null > int. Use default(…)"],
  ["payload.n.lower()", "cannot work out int.lower()"],
  ["1 / event.absent", "division by zero"],
  ["1.0 / event.absent", "the result is Infinity"],
  ["semver('nightly')", "Ask isSemver(…) first"],
  ["timestamp('2027-02-30T00:00:00Z')", "is not a time"],
  ["now.addYears(9000)", "is not a time"],
  ["mention('a @b')", "takes names of users or teams"],
])("%s fails and says why", (source, message) => {
  expect(() => evaluate(source)).toThrow(message);
});

describe("the host is out of reach", () => {
  test.each([
    "event.constructor",
    "event.files.length",
    "payload.__proto__",
    "payload['con' + 'structor']",
    "payload.commits.map(c, c.toString)",
    "{'a': 1}.constructor",
    "process",
    "read_0",
    "_each([1], -5)",
  ])("%s", (source) => {
    expect(() => evaluate(source)).toThrow(/has no|no such key|there is no|has 3 items/);
  });

  test("keys with such names are ordinary data", () => {
    expect(evaluate("[payload.odd].map(o, o.constructor + o['__proto__'].x)")).toEqual([3]);
    expect(Object.keys(evaluate("payload.odd"))).toEqual(["__proto__", "constructor"]);
  });
});

describe("work is bounded", () => {
  const over = (source, data = {}, budget = new Budget(300_000)) =>
    compileExpression(source).json(new Scope(data, { budget }));
  const doubled = (start, twice) => `cel.bind(x, ${start}, ${`cel.bind(x, ${twice}, `.repeat(25)}x${")".repeat(26)}`;
  const numbers = Array.from({ length: 1000 }, (_, index) => index);
  const text = "a".repeat(100_000);

  test.each([
    ["nested loops", "numbers.map(a, numbers.map(b, numbers.map(c, 1)))"],
    ["a doubled string", doubled("'aaaa'", "x + x")],
    ["a doubled list", doubled("[1]", "x + x")],
    ["a list that holds itself twice", doubled("[1]", "[x, x]")],
    ["a long separator", "numbers.join(text)"],
    ["a long replacement", "text.replace('a', text)"],
    ["a search in every turn", "numbers.exists(a, text.contains('b'))"],
    ["a long needle", "text.lastIndexOf(text + 'b')"],
    ["a big pattern on a big text", "text.matches('(a|b){500}c')"],
    ["many long searches", "text.extractAll('a*b|a')"],
    ["a new pattern in every turn", "numbers.exists(a, 'x'.matches('a{999}' + string(a)))"],
  ])("%s", (_name, source) => {
    expect(() => over(source, { numbers, text })).toThrow("more work than is allowed");
  });

  test("loops that pass over errors end with the budget too", () => {
    const budget = new Budget(100_000);
    const source = "numbers.exists(a, numbers.exists(b, numbers.exists(c, c / 0 == 1)))";
    expect(() => over(source, { numbers }, budget)).toThrow("division by zero");
    expect(() => budget.spend(0)).toThrow("more work than is allowed");
  });

  test("patterns that make other engines backtrack are cheap", () => {
    const data = { text: `${"a".repeat(5000)}!` };
    expect(over("text.matches('^(a+)+$') || text.glob('*a*a*a*a*a*a*a*b')", data)).toBe(false);
    expect(() => over("duration(text)", { text: "1".repeat(5000) })).toThrow("is not a duration");
  });

  test("ordinary searches through long release notes are within a rule's budget", () => {
    const notes = "- Fix the thing that broke, by @sam in #1234 (APP-12)\n".repeat(300);
    const source = String.raw`[notes.extractAll(r'#(\d+)'), notes.extractAll(r'[A-Z]+-\d+'), notes.replaceRegex(r'\s+', '').split('#')].map(l, size(l))`;
    expect(over(source, { notes }, new Budget())).toEqual([300, 300, 301]);
  });

  test("a value may nest 100 levels", () => {
    const deep = JSON.parse("[".repeat(2000) + "]".repeat(2000));
    expect(() => over("size(deep)", { deep })).toThrow("nested more than 100 levels");
  });

  test("a mapping can go through a large payload", () => {
    const commits = Array.from({ length: 50 }, (_, c) => ({ added: numbers.map((file) => `src/${c}/${file}.ts`) }));
    const source = "size(payload.commits.map(c, c.added + default(c.removed, [])).flatten().distinct())";
    expect(over(source, { payload: { commits } }, new Budget(MAPPING_WORK / 10))).toBe(50_000);
  });
});

test("only what a path names is read", () => {
  const payload = {
    repository: { name: "app" },
    get commits() {
      throw new Error("read");
    },
  };
  expect(compileExpression("payload.repository.name.upper()").json(new Scope({ payload }))).toBe("APP");
});

test("a chain of hundreds of alternatives runs", () => {
  const source = Array.from({ length: 300 }, (_, index) => `event.count == ${index + 3}`).join(" || ");
  expect(evaluate(source)).toBe(true);
});

test.each([
  String.raw`int("lts/*".extract(r"\d+"))`,
  "int(event.body)",
  "uint(event.body)",
  "double(event.body)",
  "int('0b' + '11')",
  "int('1' + ' ')",
  "double('0x' + '10')",
  "int('9223372036854775808' + '')",
  "int(1e30)",
])("%s is an error, and not a number", (source) => {
  expect(checkExpression(source, { variables: types }).problems).toEqual([]);
  expect(() => evaluate(source)).toThrow(/is not a (whole )?number|does not fit/);
});

test("the slug of an ASCII text, which stored keys hold, has only a-z, 0-9 and a hyphen for each run of the rest", () => {
  const slug = compileExpression("text.slug()");
  fc.assert(
    fc.property(fc.string({ unit: "binary-ascii" }), (text) => {
      expect(slug.json(new Scope({ text }))).toBe(text.toLowerCase().replace(/[^a-z0-9]+/g, "-"));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a negative duration with a fraction of a second adds up", () => {
  expect(evaluate('event.took + duration("-1500ms")')).toBe("1m28s500ms");
});

test("a loop over what is no list fails, and is never taken for empty", () => {
  expect(() => evaluate("dyn(event.at).all(x, false)")).toThrow("must be a list or a map, but got timestamp");
});

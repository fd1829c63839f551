import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { REGIONS, regionsOf, withCurrentRegions } from "../../scripts/reference/regions.js";
import { parse } from "../support/definitions.ts";

const read = (file: string) => readFileSync(file, "utf8");

const GENERATED = globSync("docs/reference/*.md").filter((page) => read(page).includes("<!-- generated:"));

test.each(GENERATED)("%s says what the code says (`make docs` rewrites it)", async (page) => {
  await expect(withCurrentRegions(read(page))).toMatchFileSnapshot(resolve(page));
});

test("each generated region is on one page, and a wrong mark is refused", () => {
  expect(GENERATED.map(read).flatMap(regionsOf).sort()).toEqual(Object.keys(REGIONS).sort());
  expect(() => withCurrentRegions("<!-- generated: rul -->\n<!-- end -->")).toThrow('no region "rul"');
  const unclosed = "<!-- generated: rule -->\nProse\n<!-- generated: step -->\n<!-- end -->";
  expect(() => withCurrentRegions(unclosed)).toThrow("lacks its");
});

/** Without fences, whose text is neither a link nor a heading. */
const proseOf = (page: string) => read(page).replace(/^ *(`{3,}).*?^ *\1$/gms, "");

function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function linksOf(page: string) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([link, path, anchor]) => ({
    link,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test("every link between the pages leads to a file and a heading", () => {
  const broken = globSync(["*.md", "docs/**/*.md", "examples/**/*.md", "event-types/**/*.md"]).flatMap((page) =>
    linksOf(page)
      .filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)))
      .map(({ link }) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test.each([
  ["README.md", ["docs/*.md", "docs/reference/README.md"]],
  ["docs/reference/README.md", ["docs/reference/*.md"]],
])("%s lists every page of %j", (index, pages) => {
  const listed = [index, ...linksOf(index).map(({ target }) => target)];
  expect(globSync(pages).filter((page) => !listed.includes(page))).toEqual([]);
});

test("the README's definition has no problem", () => {
  const [, text] = /````markdown\n(.*?)````/s.exec(read("README.md")) ?? [];
  expect(parse(text.replace(/^ {3}/gm, ""))).toMatchObject({ problems: [], definition: { rules: [{ id: "review" }] } });
});

import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { settingsSchema } from "../../src/config/settings.ts";
import { parse } from "../support/definitions.ts";

const read = (file: string) => readFileSync(file, "utf8");

test("every setting is in the docs", () => {
  const page = read("docs/reference/settings.md");
  expect(Object.keys(settingsSchema.shape).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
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

test("every link between the pages leads to a file and a heading, and the README lists every page", () => {
  const broken = globSync(["*.md", "docs/**/*.md", "examples/README.md"]).flatMap((page) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, "")
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
  expect(globSync("docs/**/*.md").filter((page) => !read("README.md").includes(`(${page})`))).toEqual([]);
});

test("the README's definition has no problem", () => {
  const [, text] = /````markdown\n(.*?)````/s.exec(read("README.md")) ?? [];
  expect(parse(text.replace(/^ {3}/gm, ""))).toMatchObject({ problems: [], definition: { rules: [{ id: "review" }] } });
});

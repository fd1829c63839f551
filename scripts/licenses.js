// A library that the build inlines is not installed for users, so its licence has to ship with the build.
import { readFile } from "node:fs/promises";
import { glob } from "tinyglobby";

/** The licences of the packages that these files belong to, as one text. */
export async function licensesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const sections = [...folders].sort().map(async (folder) => {
    const { name, version } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
    const found = await glob("{licen[cs]e,notice}*", { cwd: folder, absolute: true, caseSensitiveMatch: false });
    if (found.length === 0) throw new Error(`${name} has no licence file, so it cannot be inlined.`);
    const texts = await Promise.all(found.sort().map((file) => readFile(file, "utf8")));
    return [`===== ${name} ${version} =====`, ...texts].join("\n\n");
  });
  return (await Promise.all(sections)).join("\n\n");
}

import * as z from "zod";
import { anyJson, optional, text } from "../../language/definitions/schema.ts";
import { defineSource } from "../descriptor.ts";
import { key, repo, tracker } from "../keys.ts";
import { parseData } from "../parse.ts";

export const repoFile = defineSource({
  type: "repo-file",
  description: "A file in a repository. A missing repository or `ref`, or a lack of rights, is an error.",
  keys: () => ({
    tracker,
    repo,
    path: key(text, "From the repository's root", "path"),
    ref: key(optional(text), "A branch, a tag or a commit. Default: the default branch", "text"),
    parse: key(optional(z.enum(["yaml", "json"])), "`yaml` (one document) or `json`"),
  }),
  value: z.object({
    exists: z.boolean().describe("False only when the repository can be read and has no such file"),
    text: z.string().describe("From UTF-8, or UTF-16 with a byte order mark, with `\\n` line ends. Empty if missing"),
    data: anyJson.describe("With `parse`, the parsed value. Null for a missing or blank file"),
  }),
  reads: () => ({ kind: "repository", key: "repo", issuesOnly: false }),
  async fetch({ repo, path, ref, parse }, { readForge }) {
    const saved = await readForge({ bytes: 1024 * 1024 }, (forge, bounds) => forge.readFile(repo, path, ref, bounds));
    const text = saved?.replace(/\r\n?/g, "\n") ?? "";
    return { exists: saved !== null, text, data: parse && parseData(text, parse, `${path} in ${repo}`) };
  },
});

import * as z from "zod";
import { optional, text } from "../../language/definitions/schema.ts";
import { defineSource } from "../descriptor.ts";
import { key, tracker } from "../keys.ts";

export const repos = defineSource({
  type: "repos",
  description: "The repositories of an owner, by name, as far as the policy lets the definition read them.",
  keys: () => ({
    tracker,
    org: key(text, "An organisation or a user", "path"),
    topic: key(optional(text), "Only those with this topic", "text"),
    archived: key(z.boolean().default(false), "Whether archived ones are listed too"),
  }),
  value: z.array(
    z.object({
      full_name: z.string(),
      name: z.string(),
      owner: z.string(),
      description: z.string(),
      html_url: z.string(),
      default_branch: z.string(),
      private: z.boolean().describe("Also true for an internal repository, and for one whose owner is not public"),
      archived: z.boolean(),
      fork: z.boolean(),
      topics: z.array(z.string()),
    }),
  ),
  reads: () => ({ kind: "owner", key: "org", repositoryOf: (one) => ({ repo: one.full_name, private: one.private }) }),
  async fetch({ org, topic, archived }, { readForge }) {
    const all = await readForge({ items: 10_000 }, (forge, bounds) => forge.listRepositories(org, bounds));
    // Forges keep topics in lower case.
    return all.filter((one) => (archived || !one.archived) && (!topic || one.topics.includes(topic.toLowerCase())));
  },
});

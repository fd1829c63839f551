import { expect, it } from "vitest";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

function withReplies(replies) {
  return parse(
    markdown(
      "trigger: { type: event, event_type: gitea.release.published }\ngovernance: { repos: [acme/app] }",
      fence("instruction", 'id: read\nprompt: Read\nallow: { repos: ["acme/*"] }'),
      fence("test", JSON.stringify({ event: { repo_full_name: "acme/app" }, replies, expect: { tasks: [] } })),
    ),
  );
}

it("refuses a reply for an instruction that is not there", () => {
  expect(withReplies({ raed: "" }).problems).toMatchObject([{ message: expect.stringContaining('"raed"') }]);
});

it.each([
  [{}, []],
  [{ read: "not JSON" }, [expect.stringContaining("even after a repair attempt")]],
  [{ read: { tasks: [{ title: "T", repo: "acme/ops" }] } }, [expect.stringContaining("would be refused")]],
])("runs a test whose replies are %j", async (replies, errors) => {
  const { definition, tests, path } = withReplies(replies);
  expect(await runTest(tests[0], definition, path, builtIn)).toMatchObject({ errors, differences: [] });
});

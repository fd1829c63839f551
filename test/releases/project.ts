/** The project that is recorded: a definition for each path through a workflow, and for each kind of open work. */
import { actionFile } from "../support/actions.ts";
import { BUILD_FILES, buildDefinition } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { definitionFile, onEvents } from "../support/manual.ts";

const task = { title: "{{ event.kind }} {{ event.job }}" };
const issue = (title: string) => ({ action: "issue.create", with: { repo: "acme/app", title } });
const call = (path: string) => ({ action: "deploy.call", with: { path } });

export const FILES = {
  ...BUILD_FILES,
  "policy.yaml": "sources: { ./activity-definitions: { max_tasks_per_hour: 1000 } }\n",
  "actions/deploy.call.md": actionFile({
    input: { properties: { path: { type: "string" } }, required: ["path"] },
    variables: ["DEPLOY_URL"],
    retry: { attempts: 2 },
    http: { url: "{{ variables.DEPLOY_URL }}/{{ input.path }}" },
  }),
  ...buildDefinition("plain", { ...task, due: "2099-01-01" }),
  ...buildDefinition("keyed", { ...task, key: "{{ event.job }}" }),
  ...buildDefinition("broken", { title: "{{ event.parts[0] }}" }),
  ...buildDefinition(
    "capped",
    { title: "capped {{ event.job }} {{ item }}" },
    { head: "governance: { max_tasks_per_run: 1 }", rule: { for_each: "event.parts" } },
  ),
  ...definitionFile(
    "burst",
    {
      trigger: {
        type: "event",
        event_type: "gitea.issue.opened",
        debounce: { key: "all", wait: "1h", max_wait: "2h" },
      },
    },
    { task: { repo: "acme/app", title: "burst" } },
  ),
  ...definitionFile("pushed", onEvents("gitea.push"), { task: { repo: "acme/app", title: "pushed" } }),
  ...definitionFile(
    "daily",
    { trigger: { type: "cron", cron: "0 9 * * *", missed: "latest" } },
    { task: { repo: "acme/app", title: "daily", key: "daily", on_repeat: "ignore" } },
  ),
  ...definitionFile("slow", {}, { steps: [call("flaky")] }),
  ...definitionFile("undone", {}, { rollback: "compensate", steps: [issue("undone"), call("refused")] }),
  "activity-definitions/asked.md": markdown(
    "trigger: { type: event, event_type: ci.build }",
    fence("instruction", 'id: read\ncondition: event.kind == "asked"\nprompt: What does {{ event.job }} need?'),
  ),
};

/** The built-in event types that the dump keeps. The others would be most of its size. */
export const EVENT_TYPES = ["ci.build", "gitea.push", "gitea.issue.opened", "approval.requested", "definition.failing"];

/** For the tables that only a forge, Alertmanager, a git server or a restore would fill. */
export const OTHER_ROWS = `
  INSERT INTO definition_repos (name, url, folder) VALUES ('team', './team.git', 'activity-definitions');
  INSERT INTO restores (known_until, restored_at) VALUES (now() - interval '2 hours', now() - interval '1 hour');
  INSERT INTO searched_repos VALUES ('rest', 'acme/app', now(), '{}');
  INSERT INTO found_issues VALUES ('rest', 'acme/app', repeat('0', 32), 900, 'https://tracker.example/900', '2020-01-01T00:00:00Z', now());
  INSERT INTO source_readers (id, owner, lease_until) VALUES ('table crm', '', now());
  INSERT INTO polls (id) VALUES ('poll upstream');
  INSERT INTO polled_ids VALUES (repeat('0', 32));
  INSERT INTO event_aliases VALUES ('another-id', 'gitea/webhook', NULL);
  INSERT INTO held_events (tracker, repo, number, envelope, received_at, held_at, answer)
    VALUES ('gitea', 'acme/app', 1, '{}', now(), now(), '[]');
  INSERT INTO subject_states VALUES ('a-subject', 1, 'a-state', 'a-cause', 'its-content');
  INSERT INTO watched_repositories VALUES (1, 'acme', '{"full_name": "acme/app"}', 0, '{}', false);
  INSERT INTO console_notices SELECT hash, 'a-press', NULL, false, now() FROM console_sessions;
  INSERT INTO named_trackers VALUES ('work', 'gitea', false);
  INSERT INTO catch_up_gaps VALUES ('a-gap', 'acme', now(), now(), 'No receiver was running.');
  INSERT INTO watched_hooks (tracker, path, api_url) VALUES ('github', '/repos/acme/app/hooks/1', 'https://github.example/api/v3');
  INSERT INTO missed_deliveries VALUES ('/repos/acme/app/hooks/1', 'delivery-1', '1', now(), 0, now(), now(), 'github')`;

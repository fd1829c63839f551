// One workflow of three nodes. n8n's cost is by node and by expression, so the signature and all the conditions share
// one Code node, where a Switch would evaluate two expressions for each condition.
import { conditions, SECRET, WEBHOOK_PATH } from "../../lib/workload.js";

export const [, ENDPOINT, PATH] = WEBHOOK_PATH.split("/");

function code(definitions) {
  return `
const crypto = require("crypto");
const { json: { headers, body }, binary } = $input.first();
const hmac = crypto.createHmac("sha256", ${JSON.stringify(SECRET)}).update(binary.data.data, "base64");
const expected = Buffer.from("sha256=" + hmac.digest("hex"));
const given = Buffer.from(headers["x-hub-signature-256"] ?? "");
if (given.length !== expected.length || !crypto.timingSafeEqual(given, expected)) throw new Error("Wrong signature");

const pushedTo = body.repository.full_name;
const pushedBranch = body.ref.slice("refs/heads/".length);
return ${JSON.stringify(conditions(definitions))}
  .filter(({ repo, branch }) => pushedTo === repo && pushedBranch === branch)
  .map(({ repo }) => ({
    json: {
      key: headers["x-github-delivery"] + "-" + repo,
      issue: { repo, title: "Review " + body.after, body: "See " + body.compare },
    },
  }));`;
}

export function workflow(definitions, trackerUrl) {
  const node = (name, type, typeVersion, parameters) => ({
    ...{ id: name, name, type: `n8n-nodes-base.${type}`, typeVersion },
    ...{ position: [0, 0], parameters },
  });
  const to = (name) => ({ main: [[{ node: name, type: "main", index: 0 }]] });
  const webhook = { httpMethod: "POST", path: PATH, responseMode: "onReceived", options: { rawBody: true } };
  return {
    id: "bench",
    name: "bench",
    active: false,
    versionId: "00000000-0000-4000-8000-000000000001",
    settings: { executionOrder: "v1" },
    nodes: [
      { ...node("Webhook", "webhook", 2, webhook), webhookId: "bench" },
      node("Match", "code", 2, { jsCode: code(definitions) }),
      node("Create", "httpRequest", 4.2, {
        method: "POST",
        url: `${trackerUrl}/issues`,
        sendHeaders: true,
        headerParameters: { parameters: [{ name: "Idempotency-Key", value: "={{ $json.key }}" }] },
        sendBody: true,
        specifyBody: "json",
        jsonBody: "={{ JSON.stringify($json.issue) }}",
        options: {},
      }),
    ],
    connections: { Webhook: to("Match"), Match: to("Create") },
  };
}

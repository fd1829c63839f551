/**
 * GitHub's published OpenAPI description, which judges every request to the fake and every reply from it. It is read
 * strictly: a parameter or field that it does not name is a mistake, although GitHub would ignore it.
 */
import { createRequire } from "node:module";
import { Ajv, type ValidateFunction } from "ajv";
import addFormats from "ajv-formats";

// The package's own entry would load all its editions, which is 400 MB.
const require = createRequire(import.meta.url);
const description = require("@octokit/openapi/generated/api.github.com.json");

const ajv = new Ajv({ strict: false, validateSchema: false, inlineRefs: false, code: { optimize: false } });
addFormats(ajv);
ajv.addFormat("repo.nwo", true);

/** Follows `$ref`, and merges the parts of an `allOf`. */
function resolved(node: any): any {
  if (node.$ref)
    return resolved(
      node.$ref
        .split("/")
        .slice(1)
        .reduce((parent, key) => parent[key], description),
    );
  if (!node.allOf) return node;
  const parts = node.allOf.map(resolved);
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  return { type: "object", nullable: node.nullable, properties, required: parts.flatMap((one) => one.required ?? []) };
}

/** The labels of a pull request require a field that they do not declare, which nothing could satisfy. */
function requiredOf({ required = [], properties }: any): string[] {
  return required.filter((name) => !properties || name in properties);
}

const registered = new Set<string>();

/** From OpenAPI 3.0 to JSON Schema. Only the components that are reached are compiled. */
function jsonSchema(node: any): object {
  if (node.$ref) {
    const name = node.$ref.split("/").at(-1);
    if (!registered.has(name) && registered.add(name)) ajv.addSchema(jsonSchema(resolved(node)), name);
    return { $ref: name };
  }
  const { nullable, properties, items, oneOf, anyOf = oneOf, additionalProperties, ...rest } = resolved(node);
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, jsonSchema(field)]);
  const schema = {
    ...{ ...rest, example: undefined, discriminator: undefined },
    ...(fields.length > 0 && { properties: Object.fromEntries(fields), additionalProperties: !!additionalProperties }),
    ...(rest.required && { required: requiredOf({ properties, ...rest }) }),
    ...(items && { items: jsonSchema(items) }),
    ...(anyOf && { anyOf: anyOf.map(jsonSchema) }),
  };
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

const validators = new Map<object, ValidateFunction>();

function faultsOf(node: object, value: unknown, name: string): string[] {
  const validate = validators.get(node) ?? ajv.compile(jsonSchema(node));
  validators.set(node, validate);
  if (validate(value)) return [];
  return validate.errors.map(
    (error) => `${name}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
}

const FILLERS = {
  ...{ integer: 0, number: 0, boolean: false, string: "", array: [], object: {} },
  ...{ uri: "https://github.example/", "date-time": "2020-01-01T00:00:00Z", email: "nobody@example.com" },
};

/** Adds the required fields that the fake has no use for, each with an empty value. */
function completed(node: any, given: any): any {
  const schema = resolved(node);
  if (given === undefined && schema.nullable) return null;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) {
    const attempts = choices.map((choice) => completed(choice, given));
    return attempts.find((attempt, index) => faultsOf(choices[index], attempt, "").length === 0) ?? attempts[0];
  }
  const value = given !== undefined ? given : (schema.enum?.[0] ?? FILLERS[schema.format] ?? FILLERS[schema.type]);
  if (Array.isArray(value)) return value.map((item) => completed(schema.items ?? {}, item));
  if (value === null || typeof value !== "object") return value;
  const names = [...Object.keys(value).filter((name) => value[name] !== undefined), ...requiredOf(schema)];
  return Object.fromEntries(
    [...new Set(names)].map((name) => [name, completed(schema.properties?.[name] ?? {}, value[name])]),
  );
}

export interface Judged {
  body: any;
  faults: string[];
}

function judged(holder: any, given: unknown, name: string): Judged {
  const schema = resolved(holder).content?.["application/json"]?.schema;
  if (!schema) return { body: given, faults: [] };
  const body = completed(schema, given);
  return { body, faults: faultsOf(schema, body, name) };
}

const anonymous = (path: string) => path.replace(/\{[^}]+\}|:\w+|\*/g, "{}");
const paths = new Map<string, any>(Object.entries(description.paths).map(([path, item]) => [anonymous(path), item]));

/** GitHub's guides give these for any endpoint: a moved repository, bad credentials, no right, a hidden thing. */
const GENERAL_STATUSES = [301, 307, 401, 403, 404];

/** `route` is written as for Fastify. Throws when GitHub has no such endpoint. */
export function endpoint(method: string, route: string) {
  const operation = paths.get(anonymous(route))?.[method.toLowerCase()];
  if (!operation) throw new Error(`GitHub's description has no ${method} ${route}`);
  const parameters = (operation.parameters ?? []).map(resolved).filter((parameter) => parameter.in === "query");
  const bodySchema = operation.requestBody?.content["application/json"].schema;

  return {
    queryFaults: (query: Record<string, string>): string[] =>
      Object.entries(query).flatMap(([name, text]) => {
        const schema = parameters.find((parameter) => parameter.name === name)?.schema;
        if (!schema) return [`has no parameter "${name}"`];
        return faultsOf(schema, schema.type === "integer" ? Number(text) : text, name);
      }),

    bodyFaults(body: unknown): string[] {
      if (body === undefined) return operation.requestBody?.required ? ["needs a body"] : [];
      return bodySchema ? faultsOf(bodySchema, body, "request") : ["takes no body"];
    },

    reply(status: number, body: unknown): Judged {
      const response = operation.responses[status];
      if (response) return judged(response, body, "reply");
      return { body, faults: GENERAL_STATUSES.includes(status) ? [] : [`never answers ${status}`] };
    },
  };
}

/** The whole payload of a webhook, which is named as in the description: `issues-opened`. */
export function webhookPayload(name: string, given: object): object {
  const { body, faults } = judged(description["x-webhooks"][name].post.requestBody, given, name);
  if (faults.length > 0) throw new Error(faults.join("\n"));
  return body;
}

/** The OpenAPI document, made from the routes' declarations. */
import type { FastifyDynamicSwaggerOptions } from "@fastify/swagger";
import { jsonSchemaTransform } from "fastify-type-provider-zod";
import manifest from "../../package.json" with { type: "json" };
import { NO_INPUT } from "./fields.ts";
import generated from "./generated/replies.json" with { type: "json" };

const Failure = { type: "object", properties: { error: { type: "string" } }, required: ["error"] };
const schemas: Record<string, object> = { ...generated.schemas, Failure };

export function openApiOptions(url: string): FastifyDynamicSwaggerOptions {
  return {
    openapi: {
      openapi: "3.1.0",
      info: { title: manifest.name, version: manifest.version, description: manifest.description },
      servers: [{ url }],
      components: {
        securitySchemes: { token: { type: "http", scheme: "bearer" } },
        schemas,
      },
    },
    // Requests are described with zod. Replies are JSON Schema already.
    transform({ schema: { response, body, ...request }, ...route }) {
      const converted = jsonSchemaTransform({ ...route, schema: body === NO_INPUT ? request : { ...request, body } });
      return { ...converted, schema: { ...converted.schema, response } };
    },
  };
}

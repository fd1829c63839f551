import { messageOf, UserError } from "../../common/errors.ts";
import { loadSettings, localUrl } from "../../config/settings.ts";
import { signDelivery } from "../../ingest/signatures.ts";
import { addressed, readDeliveryFile } from "../../language/events/delivery-file.ts";
import { eventTypeFolders, readEventTypes } from "../../language/events/registry.ts";
import { ensureSecrets } from "../../local-servers/secrets.ts";
import { type JsonOption, print } from "../output.ts";

export async function send(file: string, options: JsonOption & { forge?: string }): Promise<void> {
  const settings = loadSettings();
  const delivery = addressed(readDeliveryFile(file), settings.knownTrackers, options.forge);
  const eventTypes = new Map(readEventTypes(eventTypeFolders(settings)).eventTypes.map((one) => [one.type, one]));
  const { path, headers, body } = signDelivery(delivery, ensureSecrets(settings).variables, eventTypes);
  const url = localUrl(settings) + path;
  const response = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(60_000) }).catch(
    (error: Error) => {
      throw new UserError(
        `Nothing answers at ${url} (${messageOf(error.cause ?? error)}). Is \`activity-core start\` running?`,
      );
    },
  );
  const reply = await response.json().catch(() => {
    throw new UserError(`${url} answered ${response.status}, and is not activity-core. Check HOST and PORT.`);
  });
  print(options, reply as Record<string, string>, ({ event_id, type, error, message }) =>
    event_id
      ? `${response.status} Accepted ${type} as the event ${event_id}. \`activity-core tasks\` shows what came of it.`
      : `${response.status} ${error ?? message}`,
  );
  if (!response.ok) process.exitCode = 1;
}

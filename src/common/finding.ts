/** What `doctor` and `connect` report. */

/** `failed` keeps the service from working. A `warning` waits for a person. The message says what to do. */
export interface Finding {
  status: "ok" | "warning" | "failed" | "skipped";
  message: string;
}

export const ok = (message: string): Finding => ({ status: "ok", message });
export const warning = (message: string): Finding => ({ status: "warning", message });
export const failed = (message: string): Finding => ({ status: "failed", message });
export const skipped = (message: string): Finding => ({ status: "skipped", message });

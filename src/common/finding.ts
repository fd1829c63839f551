/** What a check of health or of `connect` has found. */

export interface Finding {
  /**
   * `failed` keeps the service from working, and a `warning` waits for a person. A check is `skipped` where there is
   * nothing for it to look at, and `unknown` where it could not be made.
   */
  status: "ok" | "warning" | "failed" | "skipped" | "unknown";
  /** Unless all is well, it says what to do. */
  message: string;
  /** What it is about, where the check's name does not say that. */
  subject?: string;
  /** The console's page with more, relative to the console's root. */
  link?: string;
  /** Marks a warning about how the service is set up, which the operator may well have chosen. */
  advice?: boolean;
}

/** A finding in the list that `doctor`, the Overview and the API show. */
export interface Check extends Finding {
  check: string;
  checked_at: string;
}

type Make = (message: string, about?: Pick<Finding, "subject" | "link">) => Finding;

export const ok: Make = (message, about) => ({ status: "ok", message, ...about });
export const warning: Make = (message, about) => ({ status: "warning", message, ...about });
export const advice: Make = (message, about) => ({ status: "warning", message, ...about, advice: true });
export const failed: Make = (message, about) => ({ status: "failed", message, ...about });
export const skipped: Make = (message, about) => ({ status: "skipped", message, ...about });
export const unknown: Make = (message, about) => ({ status: "unknown", message, ...about });

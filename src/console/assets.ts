/** The files that pages load. Each is named by its content, so a browser may keep it for good. */
import { readFileSync } from "node:fs";
import { lazily } from "../common/memoize.ts";
import { packagePath } from "../common/package-root.ts";
import { hashOf } from "../store/tokens.ts";
import { CSS } from "./style/index.ts";

interface Asset {
  path: string;
  type: string;
  text: string;
}

function asset(extension: string, type: string, text: string): Asset {
  return { path: `assets/${hashOf(text).slice(0, 12)}.${extension}`, type, text };
}

export const STYLESHEET = asset("css", "text/css; charset=utf-8", CSS);

/** The build makes it from browser/. */
export const script = lazily(() =>
  asset("js", "text/javascript; charset=utf-8", readFileSync(packagePath("dist/console-script.js"), "utf8")),
);

export const ICON = asset(
  "svg",
  "image/svg+xml",
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
    <rect width="24" height="24" rx="6" fill="#3457c4"/>
    <path d="M4.5 12.5h3.5l2.5-6 3 11 2.5-5h3.5" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/>
  </svg>`,
);

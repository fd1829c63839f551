import type { Path, Yaml } from "../files/yaml.ts";

/** Where no schema says whether text or a number is meant, `3.10` and `007` would lose digits in silence. */
export function checkUntyped(yaml: Yaml, path: Path, value: unknown): void {
  if (typeof value === "object" && value !== null) {
    for (const [key, part] of Object.entries(value)) {
      checkUntyped(yaml, [...path, Array.isArray(value) ? Number(key) : key], part);
    }
  } else if (typeof value === "number") {
    const typed = yaml.typedText(path) ?? "";
    if (/^(0\d+|[1-9]\d*\.\d+0)$/.test(typed)) {
      yaml.report(path, `YAML reads ${typed} as the number ${value}; write "${typed}" for the text, or ${value}`);
    }
  }
}

import type { Path, Yaml } from "../files/yaml.ts";

/**
 * Where no schema says whether text or a number is meant, `3.10` and `007` would lose digits in silence. Other spellings
 * that do not come back as they were typed, such as `2.0`, `+4930123` and `12e3`, are more often meant as numbers.
 */
export function checkUntyped(yaml: Yaml, path: Path, value: unknown, worst: "error" | "warning" = "error"): void {
  if (typeof value === "object" && value !== null) {
    for (const [key, part] of Object.entries(value)) {
      checkUntyped(yaml, [...path, Array.isArray(value) ? Number(key) : key], part, worst);
    }
  } else if (typeof value === "number") {
    const typed = yaml.typedText(path);
    if (typed === undefined || typed === String(value) || /^0\.\d+$/.test(typed)) return;
    const severity = /^(0\d+|[1-9]\d*\.\d+0)$/.test(typed) ? worst : "warning";
    const message = `YAML reads ${typed} as the number ${value}; write "${typed}" for the text, or ${value}`;
    yaml.report(path, message, { severity });
  }
}

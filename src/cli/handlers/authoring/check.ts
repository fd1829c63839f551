import { refuse } from "../../../common/errors.ts";
import { loadSettings } from "../../../config/settings.ts";
import { readWorkspace, whyNoFiles } from "../../../language/workspace.ts";
import { count, type JsonOption, print } from "../../output.ts";
import { annotation, describeProblems, hasErrors } from "../../problems.ts";

interface Options extends JsonOption {
  format?: "text" | "github";
  server?: string;
  source?: string;
}

export async function check(paths: string[], options: Options): Promise<void> {
  const { server, source } = options;
  if (source && !server) refuse("--source needs --server.");
  const { files, problems, missing, against } = server
    ? await (await import("./check-server.ts")).checkOnServer(loadSettings(), paths, server, source)
    : { ...readWorkspace(loadSettings(), paths), against: "" };
  if (hasErrors(problems)) process.exitCode = 1;

  print(options, { problems }, () => {
    const errors = problems.filter(({ severity }) => severity === "error").length;
    const found =
      problems.length === 0
        ? "no problems"
        : `${count(errors, "error")}, ${count(problems.length - errors, "warning")}`;
    const summary = whyNoFiles({ files, missing }) ?? `Checked ${count(files.length, "file")}${against}: ${found}.`;
    if (problems.length === 0) return summary;
    return `${options.format === "github" ? problems.map(annotation).join("\n") : describeProblems(problems)}\n\n${summary}`;
  });
}

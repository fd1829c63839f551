import { diagnose } from "../../operations/doctor/doctor.ts";
import { type JsonOption, print } from "../output.ts";

export async function doctor(options: JsonOption): Promise<void> {
  const diagnosis = await diagnose();
  print(options, diagnosis, ({ checks }) => {
    const width = Math.max(...checks.map(({ check }) => check.length));
    return checks
      .map(({ status, check, message }) => `${status.padEnd(8)} ${check.padEnd(width)}  ${message}`)
      .join("\n");
  });
  // A connection to a server that hangs would keep the process alive.
  process.stdout.write("", () => process.exit(diagnosis.ok ? 0 : 1));
}

/** A project's path is that of its group, which can be twenty subgroups deep, and then its own name. */
export function isProjectPath(name: string): boolean {
  return /^\w[\w.-]{0,254}(\/[\w.][\w.-]{0,254}){1,21}$/.test(name) && !/\.\.|\/\.(\/|$)/.test(name);
}

/** The syntax of a repository's name on most trackers. */
export function isOwnerAndName(name: string): boolean {
  return /^[\w.-]{1,100}\/[\w.-]{1,100}$/.test(name) && !/\.\.|(^|\/)\.(\/|$)/.test(name);
}

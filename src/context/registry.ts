/** Every type of context source. */
export { http } from "./sources/http.ts";
export { issue, pullRequest } from "./sources/issue.ts";
export { issues } from "./sources/issues.ts";
export { permission } from "./sources/permission.ts";
export { pullRequests } from "./sources/pull-requests.ts";
export { repoFile } from "./sources/repo-file.ts";
export { repos } from "./sources/repos.ts";
export { rotation } from "./sources/rotation.ts";
export { staticSource } from "./sources/static.ts";
export { tasks } from "./sources/tasks.ts";

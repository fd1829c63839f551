/** The built-in actions. A new one is a file in this folder and a line here. */
export { cannotUndo } from "./cannot-undo.ts";
export { definitionRun } from "./definition-run.ts";
export { eventPublish } from "./event-publish.ts";
export { askModel } from "./instruction.ts";
export { issueClose } from "./issue-close.ts";
export { issueComment } from "./issue-comment.ts";
export { issueCreate } from "./issue-create.ts";
export { issueLink, issueUnlink } from "./issue-link.ts";
export { issueResolve } from "./issue-resolve.ts";
export { issueRestore } from "./issue-restore.ts";
export { issueUncomment } from "./issue-uncomment.ts";
export { issueUpdate } from "./issue-update.ts";
export { issueUpsert } from "./issue-upsert.ts";
export { notify } from "./notify.ts";
export { requestReview, withdrawReview } from "./pull-request-review.ts";

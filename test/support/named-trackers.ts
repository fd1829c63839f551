/** Settings for two Giteas with names of the operator's own. By default nothing answers at their addresses. */
const NOWHERE = { url: "http://127.0.0.1:9", token: "token" };

export function twoGiteas(work = NOWHERE, home = NOWHERE) {
  return {
    ISSUE_SINK: "work,home",
    ...{ TRACKER_WORK_KIND: "gitea", TRACKER_WORK_URL: work.url, TRACKER_WORK_TOKEN: work.token },
    ...{ TRACKER_HOME_KIND: "gitea", TRACKER_HOME_URL: home.url, TRACKER_HOME_TOKEN: home.token },
  };
}

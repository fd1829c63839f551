/**
 * Gitea 1.25 hashes a personal access token 10,000 times at each request, which under emulation is most of its work. An
 * OAuth token is sent in the same way and costs nothing to check. The tests of scopes still make personal ones.
 */
const REDIRECT = "http://127.0.0.1/";

/** Signs in, and gives a way to ask for a page or post a form, for what the API does not offer. */
export async function signIn(url: string, user: string, password: string) {
  const cookies = new Map<string, string>();
  async function browse(path: string, form?: Record<string, string>) {
    const response = await fetch(url + path, {
      method: form ? "POST" : "GET",
      body: form && new URLSearchParams({ ...form, _csrf: cookies.get("_csrf") ?? "" }),
      headers: { cookie: [...cookies].map((pair) => pair.join("=")).join("; ") },
      redirect: "manual",
    });
    for (const line of response.headers.getSetCookie()) cookies.set(...(line.split(/[=;]/, 2) as [string, string]));
    if (response.status >= 400) throw new Error(`Gitea answered ${response.status} to ${path}`);
    return response;
  }

  await browse("/user/login", { user_name: user, password });
  return browse;
}

export async function oauthToken(url: string, user: string, password: string): Promise<string> {
  const made = await fetch(`${url}/api/v1/user/applications/oauth2`, {
    method: "POST",
    headers: { authorization: `Basic ${btoa(`${user}:${password}`)}`, "content-type": "application/json" },
    body: JSON.stringify({ name: "tests", redirect_uris: [REDIRECT], confidential_client: true }),
  });
  const { client_id, client_secret } = await made.json();
  const client = { client_id, redirect_uri: REDIRECT, state: "tests" };

  const browse = await signIn(url, user, password);
  await browse(`/login/oauth/authorize?${new URLSearchParams({ ...client, response_type: "code" })}`);
  const granted = await browse("/login/oauth/grant", { ...client, granted: "true" });
  const code = new URL(granted.headers.get("location")).searchParams.get("code");
  const exchange = { ...client, client_secret, code, grant_type: "authorization_code" };
  return (await (await browse("/login/oauth/access_token", exchange)).json()).access_token;
}

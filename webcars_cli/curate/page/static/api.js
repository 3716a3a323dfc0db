// Calls to the server.
async function call(path, options) {
  const headers = { "X-Webcars": document.body.dataset.signature, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { headers, ...options }).catch(() => {
    throw Object.assign(new Error("webcars is not answering. Start webcars review again."), { isOffline: true });
  });
  const reply = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });

// Returns a `get` whose reply is null if a later one was asked for meanwhile, so that old replies cannot win.
export function latestOnly() {
  let latest = 0;
  return async (path, query) => {
    const turn = ++latest;
    const reply = await get(path, query).catch((error) => { if (turn === latest) throw error; });
    return turn === latest ? reply : null;
  };
}

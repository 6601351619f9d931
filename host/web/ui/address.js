// The part of the address after `#`, which never reaches a server.

const fields = () => new URLSearchParams(location.hash.slice(1));

export const sessionInAddress = () => fields().get("session") || undefined;

/** @param {string} session */
export const addressOf = (session) => `#${new URLSearchParams({ session })}`;

export const addressHasToken = () => fields().has("token");

/** Takes the token out, so that it is in no bookmark, shared link or history entry. */
export function takeTokenFromAddress() {
  // A `+` in a token is no space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return undefined;
  const session = sessionInAddress();
  history.replaceState(null, "", location.pathname + (session ? addressOf(session) : ""));
  return token;
}

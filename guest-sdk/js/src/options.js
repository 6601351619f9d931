/**
 * Throws on options that are left over, since a misspelt `historyPolicy` would show the model too much.
 * @param {object} rest
 */
export function refuseUnknown(rest) {
  const [name] = Object.keys(rest);
  if (name !== undefined) throw new TypeError(`there is no option named ${name}`);
}

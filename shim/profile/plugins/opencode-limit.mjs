// Changes OpenCode's permissions, which allow everything by default, to those of an access level.
// Its rules are ordered, and the last one that matches decides.

/** @typedef {Record<string, string | Record<string, string>>} Rules */
/** @typedef {{ permission?: Rules | string }} Agent */
/** @typedef {Agent & { agent?: Record<string, Agent>, mcp?: Record<string, object> }} Config */

/** The permissions that change nothing by themselves, and are left as they are. */
const HARMLESS =
  /^(read|glob|grep|list|lsp|skill|task|question|todo.*|plan_.*|doom_loop|external_directory)$/;

/**
 * @param {Rules | string | undefined} permission
 * @returns {Rules}
 */
export function rulesOf(permission) {
  return typeof permission === "string" ? { "*": permission } : (permission ?? {});
}

/**
 * Drops the rules that allow every use of a tool. One that allows some commands or paths stays.
 * @param {Rules} rules
 * @returns {Rules}
 */
function withoutBlanketAllows(rules) {
  /** @type {(rule: [string, unknown]) => boolean} */
  const isNarrow = ([pattern, action]) => action !== "allow" || /[^\s*?]/.test(pattern);
  const narrowed = Object.entries(rules).map(([name, rule]) => {
    const patterns = Object.entries(rulesOf(rule));
    return [name, HARMLESS.test(name) ? rule : Object.fromEntries(patterns.filter(isNarrow))];
  });
  return Object.fromEntries(narrowed);
}

/**
 * @param {Config} config OpenCode's merged settings, which are changed in place.
 * @param {string} limit `prompts` or `read-only`.
 * @returns {void}
 */
export function applyLimit(config, limit) {
  const servers = Object.keys(config.mcp ?? {}).filter((name) => name !== "recado");
  const serverTools = servers.map((name) => `${name.replace(/[^\w-]/g, "_")}_**`);
  /** The wildcards keep these keys apart from the user's, so that each keeps its place. */
  const every = (/** @type {string[]} */ names, /** @type {string} */ action) =>
    Object.fromEntries(names.map((name) => [name, action]));
  const agents = (config.agent ??= {});

  for (const holder of [config, ...Object.values(agents)]) {
    holder.permission = withoutBlanketAllows(rulesOf(holder.permission));
  }
  const asking = every(["bash**", "edit**", "web**", ...serverTools], "ask");
  config.permission = { ...asking, ...rulesOf(config.permission) };
  // Those rules come after the built-in ones that keep these two agents from editing.
  for (const name of ["plan", "explore"]) {
    const agent = (agents[name] ??= {});
    agent.permission = { "edit**": "deny", ...rulesOf(agent.permission) };
  }
  if (limit === "prompts") return;
  for (const holder of [config, ...Object.values(agents)]) {
    holder.permission = { ...rulesOf(holder.permission), ...every(["bash***", "edit***"], "deny") };
  }
}

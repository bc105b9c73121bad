// Recado's plugin for OpenCode. agents/opencode.toml says what each event means.
// OpenCode takes every export for a plugin, so there is only one.

import process from "node:process";
import { parseArgs } from "node:util";

import { applyLimit, rulesOf } from "./opencode-limit.mjs";
import { ask, limit, listen, report, settings } from "./recado.mjs";

/** @typedef {import("./recado.mjs").Payload} Payload */
/** @typedef {{ providerID: string, modelID: string }} Model */
/** @typedef {{ sessionID?: string, agent?: string, model?: Model, variant?: string }} Choice */
/**
 * The client's generated methods lack some routes, and a denial's reason, so this calls the API itself.
 * @typedef {(method: "get" | "post", url: string, body?: object) => Promise<any>} Api
 */

/** The folders that this plugin serves already. It is loaded twice if it is installed as well. */
const served = new Set();

/**
 * The conversation, agent and model that the command line chose. A plugin cannot see that itself.
 * @param {string[]} args
 * @param {Api} api
 * @returns {Promise<Choice>}
 */
async function chosenAtStart(args, api) {
  const options = /** @type {const} */ ({
    agent: { type: "string" },
    continue: { type: "boolean", short: "c" },
    model: { type: "string", short: "m" },
    session: { type: "string", short: "s" },
  });
  const { values } = parseArgs({ args, options, strict: false });
  /** @type {{ id: string, agent?: string, model?: { id: string, providerID: string } }=} */
  let earlier;
  if (values.session) earlier = await api("get", `/session/${values.session}`);
  else if (values.continue) [earlier] = await api("get", "/session?roots=true&limit=1");
  const [providerID, ...name] = String(values.model).split("/");
  const before = earlier?.model && { ...earlier.model, modelID: earlier.model.id };
  return {
    sessionID: earlier?.id,
    agent: values.agent ? String(values.agent) : earlier?.agent,
    model: values.model ? { providerID, modelID: name.join("/") } : before,
  };
}

/**
 * @param {{ client: { _client: any }, directory: string }} input
 * @returns {Promise<Record<string, (...values: any[]) => Promise<void>>>}
 */
export async function Recado({ client, directory }) {
  if (served.has(directory)) return {};
  served.add(directory);

  /** @type {Api} */
  const api = async (method, url, body) =>
    (await client._client[method]({ url, body, throwOnError: true })).data;
  const ended = new AbortController();
  /** @type {Choice | undefined} What the last prompt was sent with. */
  let current;
  /** @type {Payload | undefined} How the turn in progress is ending, if there is one. */
  let turn;
  /** @type {string | undefined} A conversation that a notice has begun, until its first turn ends. */
  let opening;
  /** @type {Set<string>} */
  const subagents = new Set();
  /** @type {Map<string, object>} The arguments of each tool call in progress. */
  const calls = new Map();
  /** @type {Map<string, { use: Payload, hook: AbortController }>} The open dialogs. */
  const dialogs = new Map();

  /** @type {() => Payload} */
  const facts = () => ({
    session_id: current?.sessionID,
    model: current?.model && `${current.model.providerID}/${current.model.modelID}`,
    effort: current?.variant,
    state: dialogs.size > 0 ? "dialog" : turn ? "busy" : "idle",
  });

  /** @type {(notice: import("./recado.mjs").Notice) => Promise<void>} */
  const wake = async (notice) => {
    const { sessionID: known, ...choice } = current ?? (await chosenAtStart(notice.arguments, api));
    const sessionID = known ?? (await api("post", "/session", {})).id;
    const parts = [{ type: "text", text: notice.prompt }];
    await api("post", `/session/${sessionID}/prompt_async`, { ...choice, parts });
    if (!known) opening = sessionID;
  };

  /** @type {(request: any) => Promise<void>} */
  const onPermission = async ({ id, sessionID, permission, patterns, metadata, tool }) => {
    const args = permission === "edit" ? metadata : (calls.get(tool?.callID) ?? metadata);
    const isFolder = permission === "external_directory";
    const use = {
      tool_name: permission,
      tool_input: isFolder ? { folders: patterns, arguments: args } : args,
      subagent: subagents.has(sessionID) || undefined,
    };
    const hook = new AbortController();
    dialogs.set(id, { use, hook });
    const decision = await ask({ ...use, file: metadata?.filepath }, hook.signal);
    if (!decision) return;
    const reply = decision.allow ? "once" : "reject";
    await api("post", `/permission/${id}/reply`, { reply, message: decision.reason });
  };

  /** @type {() => Promise<void>} */
  const endTurn = async () => {
    const ending = { ...facts(), ...turn };
    turn = opening = undefined;
    dialogs.forEach(({ hook }) => hook.abort());
    dialogs.clear();
    calls.clear();
    const withTokens = async () => {
      const { input, output, reasoning, cache } = (
        await api("get", `/session/${current?.sessionID}`)
      ).tokens;
      return { ...ending, tokens: input + output + reasoning + cache.read + cache.write };
    };
    await report(
      "TurnEnd",
      withTokens().catch(() => ending),
    );
  };

  /** @type {(type: string, event: any) => Promise<void>} */
  const onEvent = async (type, event) => {
    const isCurrent = current !== undefined && event.sessionID === current.sessionID;
    // A screen that is still starting misses this request, so it is repeated at each step.
    if (
      opening &&
      event.sessionID === opening &&
      /^(session.status|permission.asked)$/.test(type)
    ) {
      api("post", "/tui/select-session", { sessionID: opening }).catch(() => {});
    }
    if (type === "session.created" && event.info.parentID) {
      subagents.add(event.info.id);
    } else if (type === "permission.asked") {
      await onPermission(event);
    } else if (type === "question.asked") {
      dialogs.set(event.id, { use: {}, hook: new AbortController() });
      await report("State", facts());
    } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
      const dialog = dialogs.get(event.requestID);
      if (!dialog) return;
      dialogs.delete(event.requestID);
      dialog.hook.abort();
      // A denial without a reason ends the turn, as Esc does.
      if (turn && event.reply === "reject") turn.outcome = "interrupted";
      void report("Answered", { ...dialog.use, subagent: undefined });
      await report("State", facts());
    } else if (type === "session.error" && isCurrent && turn) {
      turn.outcome = event.error?.name === "MessageAbortedError" ? "interrupted" : "error";
      const { statusCode = "", message = event.error?.name } = event.error?.data ?? {};
      turn.error = `${statusCode} ${message}`.trim();
    } else if (type === "session.status" && isCurrent) {
      if (event.status.type === "idle") return turn && endTurn();
      // The turn goes on, as after a denial with a reason, or once a full conversation is compacted.
      if (turn) turn.outcome = "done";
    }
  };

  void listen(facts, wake, ended.signal);
  return {
    async config(/** @type {import("./opencode-limit.mjs").Config} */ config) {
      const command = [settings.program, "mcp"];
      const environment = { RECADO_HOME: settings.home };
      const recado = { type: "local", command, environment, timeout: 900000 };
      config.mcp = { ...config.mcp, recado };
      if (limit) applyLimit(config, limit);
      config.permission = { ...rulesOf(config.permission), "recado_*": "allow" };
    },
    async event({ event }) {
      // OpenCode prints a failure over its screen. The dialog may just have been answered there.
      await onEvent(event.type, event.properties).catch(() => {});
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      if (subagents.has(sessionID)) return;
      message.model.variant ??= process.env.RECADO_EFFORT;
      const { variant, ...model } = message.model;
      current = { sessionID, agent: message.agent, model, variant };
      turn = { outcome: "done" };
      const text = (/** @type {{ text?: string, synthetic?: boolean }} */ part) =>
        part.synthetic ? "" : (part.text ?? "");
      await report("Prompt", { ...facts(), prompt: parts.map(text).join("") || undefined });
    },
    async "tool.execute.before"({ callID }, { args }) {
      calls.set(callID, args);
    },
    async "tool.execute.after"({ sessionID, callID }, result) {
      calls.delete(callID);
      const notice = sessionID === current?.sessionID && (await report("ToolDone", {}));
      // An MCP tool's result is a list of parts, and a built-in tool's is one text.
      if (notice && result?.content) result.content.push({ type: "text", text: notice });
      else if (notice && result) result.output += `\n\n${notice}`;
    },
    async "experimental.text.complete"({ sessionID }, { text }) {
      if (turn && sessionID === current?.sessionID) turn.last_assistant_message = text;
    },
    async dispose() {
      served.delete(directory);
      ended.abort();
    },
  };
}

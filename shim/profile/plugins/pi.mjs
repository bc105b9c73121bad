// Recado's extension for Pi. agents/pi.toml says what each event means.

import process from "node:process";

import { ask, limit, listen, report, settings } from "./recado.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionAPI} Pi */
/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} Context */
/** @typedef {import("./recado.mjs").Payload} Payload */

/** The built-in tools that change nothing. */
const READERS = ["read", "grep", "find", "ls"];

/**
 * Whether a tool may run without the operator's leave.
 * @param {string} tool
 * @returns {boolean}
 */
function isHarmless(tool) {
  return READERS.includes(tool) || tool.startsWith("mcp__recado__");
}

/**
 * Shows a dialog and lists the prompt in Recado. The first answer counts.
 * @param {string} tool
 * @param {object} input
 * @param {Context} context
 * @returns {Promise<import("./recado.mjs").Decision>}
 */
async function askOperator(tool, input, context) {
  const answered = new AbortController();
  const signal = AbortSignal.any([answered.signal, ...(context.signal ? [context.signal] : [])]);
  const use = { tool_name: tool, tool_input: input };
  // As JSON, the arguments cannot control the terminal.
  const inPane = context.ui
    .confirm(`Allow ${tool}?`, JSON.stringify(input, null, 1), { signal })
    .then((allow) => ({ allow }));
  const decision = await Promise.race([inPane, ask(use, signal).then((it) => it ?? inPane)]);
  answered.abort();
  await report("Answered", use);
  return decision;
}

/**
 * @param {Pi} pi
 * @returns {void}
 */
export default function recado(pi) {
  // A Pi that another Pi runs as a subagent is no session, and nobody could answer its dialog.
  if (!process.stdin.isTTY) {
    const refusal = { block: true, reason: "A subagent of this session may only read." };
    pi.on("tool_call", ({ toolName }) => (limit && !isHarmless(toolName) ? refusal : undefined));
    return;
  }

  const ended = new AbortController();
  /** How many dialogs are open. Recado's own report themselves. */
  const dialogs = { own: 0, others: 0 };
  /** The model's last reply. */
  let reply = { words: "", error: "" };
  /** @type {Promise<unknown>} The end of the queue of dialogs, since Pi shows one at a time. */
  let asked = Promise.resolve();

  /** @type {(context: Context) => Payload} */
  const facts = (context) => {
    const tools = pi.getActiveTools();
    const asks = limit === "prompts" || !tools.includes("bash");
    const readOnly = limit === "read-only" || tools.every(isHarmless);
    const activity = context.isIdle() ? "idle" : "busy";
    return {
      session_id: context.sessionManager.getSessionId(),
      transcript_path: context.sessionManager.getSessionFile(),
      permission_mode: readOnly ? "read-only" : asks ? "ask" : "allow",
      model: context.model && `${context.model.provider}/${context.model.id}`,
      effort: pi.getThinkingLevel(),
      state: dialogs.own + dialogs.others > 0 ? "dialog" : activity,
    };
  };

  pi.registerMcpServer("recado", {
    command: settings.program,
    args: ["mcp"],
    env: { RECADO_HOME: settings.home },
    exposure: "direct",
    timeout: 900,
  });

  pi.on("project_trust", async () => {
    await report("State", { state: "dialog" });
    return { trusted: "undecided" };
  });

  pi.on("session_start", (_, context) => {
    const tools = pi.getActiveTools();
    if (limit === "read-only" && tools.includes("bash")) {
      // The shell goes, so the agent needs other tools to search with.
      pi.setActiveTools([...new Set([...tools.filter(isHarmless), ...READERS])]);
    }
    if (context.mode === "tui") {
      listen(
        () => facts(context),
        (notice) => pi.sendUserMessage(notice.prompt, { deliverAs: "followUp" }),
        ended.signal,
      ).catch(() => {});
    }
  });

  pi.on("session_shutdown", () => ended.abort());

  // Pi does not pass an MCP server's instructions on.
  pi.on("before_agent_start", async (event, context) => {
    reply = { words: "", error: "" };
    const prompt = event.messageType === "user" ? event.prompt : undefined;
    await report("Prompt", { ...facts(context), prompt });
    return { systemPrompt: `${event.systemPrompt}\n\n# Recado\n\n${settings.instructions}` };
  });

  // Pi itself never asks, so this is all that holds a session to less than `bypass`.
  pi.on("tool_call", async ({ toolName, input }, context) => {
    if (!limit || isHarmless(toolName)) return;
    if (limit !== "prompts") return { block: true, reason: "This session is read-only." };
    dialogs.own += 1;
    const decision = asked.then(() => askOperator(toolName, input, context));
    asked = decision.catch(() => {});
    const { allow, reason } = await decision.finally(() => (dialogs.own -= 1));
    return allow ? undefined : { block: true, reason: reason ?? "The operator denied this." };
  });

  pi.on("tool_result", async ({ content }) => {
    const notice = await report("ToolDone", {});
    return notice ? { content: [...content, { type: "text", text: notice }] } : undefined;
  });

  pi.on("ui_prompt_start", async (_, context) => {
    if (dialogs.own > 0) return;
    dialogs.others += 1;
    await report("State", facts(context));
  });

  pi.on("ui_prompt_end", async (_, context) => {
    if (dialogs.others === 0) return;
    dialogs.others -= 1;
    await report("State", facts(context));
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const words = message.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    const error = message.stopReason === "error" ? (message.errorMessage ?? "an API error") : "";
    reply = { words, error };
  });

  pi.on("agent_settled", async ({ aborted }, context) => {
    const outcome = aborted ? "interrupted" : reply.error ? "error" : "done";
    const { words, error } = reply;
    await report("TurnEnd", { ...facts(context), outcome, error, last_assistant_message: words });
  });
}

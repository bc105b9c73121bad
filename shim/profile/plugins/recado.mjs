// What Recado's plugins share: running `recado hook` for each event, and waiting for notices.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { URL } from "node:url";
import process from "node:process";

/** @typedef {Record<string, unknown>} Payload */
/** @typedef {{ prompt: string, arguments: string[] }} Notice */
/** @typedef {{ allow: boolean, reason?: string }} Decision */

/** @type {{ program: string, home: string, instructions: string }} */
export const settings = JSON.parse(readFileSync(new URL("settings.json", import.meta.url), "utf8"));

/** The level that Recado holds this session to: `prompts`, `read-only`, or none. */
export const limit = process.env.RECADO_ACCESS;

/** The shortest and the longest pause before listening again, in milliseconds. */
const RETRY = [250, 5000];

/** The end of the queue of events, which keeps them in order. */
let last = Promise.resolve("");

/**
 * Runs one hook, and resolves to what it prints. That is nothing if Recado is not running.
 * @param {string} event
 * @param {Payload} payload
 * @param {AbortSignal} [signal] Ends the hook.
 * @returns {Promise<string>}
 */
function run(event, payload, signal) {
  return new Promise((resolve) => {
    const env = { ...process.env, RECADO_HOME: settings.home };
    const hook = spawn(settings.program, ["hook", event], { env, signal, stdio: "pipe" });
    let output = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.on("error", () => resolve("")).on("close", () => resolve(output.trim()));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/**
 * Tells Recado of an event, after all earlier ones. Resolves to a notice for the model, if any.
 * @param {string} event
 * @param {Payload | Promise<Payload>} payload
 * @returns {Promise<string>}
 */
export function report(event, payload) {
  last = last.then(async () => run(event, await payload)).catch(() => "");
  return last;
}

/**
 * Lists a permission prompt, and resolves to the operator's decision, if that comes from Recado.
 * @param {Payload} payload
 * @param {AbortSignal} signal Withdraws the prompt.
 * @returns {Promise<Decision | undefined>}
 */
export async function ask(payload, signal) {
  await last;
  const answer = await run("Permission", payload, signal);
  return answer ? JSON.parse(answer) : undefined;
}

/**
 * Waits for each notice that is due while the agent is idle, until `signal` aborts.
 * @param {() => Payload} state The agent's state, for a Recado that has missed some events.
 * @param {(notice: Notice) => unknown} wake Starts a turn.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function listen(state, wake, signal) {
  let pause = RETRY[0];
  await report("State", state());
  while (!signal.aborted) {
    const began = Date.now();
    const notice = await run("Listen", {}, signal);
    if (notice) {
      try {
        await wake(JSON.parse(notice));
      } catch {
        // Recado sees that no turn has begun, and tells the operator.
      }
    } else if (!signal.aborted) {
      pause = Date.now() - began > RETRY[1] ? RETRY[0] : Math.min(2 * pause, RETRY[1]);
      await sleep(pause, undefined, { ref: false });
      if (!signal.aborted) await report("State", state());
    }
  }
}

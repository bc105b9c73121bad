#!/usr/bin/env node
// The `recado` command of the npm package. It runs the program in this system's own package, which
// is also what agents' settings name, so no hook pays for Node's start.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";

const name = `recado-${process.platform}-${process.arch}`;

/** @returns {string} */
function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/recado`);
  } catch {
    process.stderr.write(
      `recado: the package ${name} is missing. Install Recado again, without --omit=optional. ` +
        "If there is no such package, build Recado with cargo.\n",
    );
    return process.exit(1);
  }
}

const [program, args] = [findProgram(), process.argv.slice(2)];
// From version 22.15 on, Node can replace itself.
process.execve?.(program, [program, ...args], process.env);

const child = spawn(program, args, { stdio: "inherit" });
// The terminal sends these two to the child as well.
process.on("SIGINT", () => {}).on("SIGQUIT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM")).on("SIGHUP", () => child.kill("SIGHUP"));
child.on("exit", (code, signal) => {
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  process.exitCode = code ?? 1;
});

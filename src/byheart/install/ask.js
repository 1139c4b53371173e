import { execFile } from "node:child_process";

const PATIENCE_MS = 10_000;

/** Resolves to nothing on any failure: memory must never hold up the agent. */
function ask(payload) {
  return new Promise((resolve) => {
    const options = { cwd: payload.cwd, timeout: PATIENCE_MS, windowsHide: true };
    const child = execFile(COMMAND[0], COMMAND.slice(1), options, (_, answer) => {
      try {
        resolve(JSON.parse(answer).hookSpecificOutput ?? {});
      } catch {
        resolve({});
      }
    });
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  });
}


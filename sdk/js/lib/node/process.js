// `process`.

import { toBytes } from "../bytes.js";
import native from "../native.js";
import { EventEmitter } from "./events.js";

/** @param {boolean} toStderr */
function output(toStderr) {
  return {
    isTTY: false,
    /** @param {unknown} data */
    write(data) {
      native.print(native.decodeUtf8(toBytes(data), false), toStderr);
      return true;
    },
  };
}

const nanoseconds = () => BigInt(Math.round(performance.now() * 1e6));

export default Object.assign(new EventEmitter(), {
  env: Object.fromEntries(native.environment()),
  argv: [],
  platform: "wasi",
  arch: "wasm32",
  // Packages read these to learn that this is not Node.js.
  version: "",
  versions: {},
  stdout: output(false),
  stderr: output(true),
  cwd: () => native.workingFolder() ?? "/app",
  uptime: () => performance.now() / 1000,
  /** @type {(callback: Function, ...args: unknown[]) => void} */
  nextTick: (callback, ...args) => queueMicrotask(() => callback(...args)),
  /** @param {unknown} warning */
  emitWarning: (warning) => output(true).write(`Warning: ${warning}\n`),
  hrtime: Object.assign(
    ([seconds, nanos] = [0, 0]) => {
      const elapsed = Number(nanoseconds()) - seconds * 1e9 - nanos;
      return [Math.floor(elapsed / 1e9), elapsed % 1e9];
    },
    { bigint: nanoseconds },
  ),
  exit(code = 0) {
    throw new Error(`process.exit(${code}) was called; a tool ends by returning or throwing`);
  },
});

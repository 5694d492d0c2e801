// The globals that the engine lacks. Each loads its module when it is first read.

import native from "../native.js";

const GLOBALS = {
  "web/console": ["console"],
  "web/timers": ["setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval", "clearImmediate"],
  "web/url": ["URL", "URLSearchParams"],
  "web/encoding": ["TextEncoder", "TextDecoder"],
  "web/events": ["Event", "EventTarget", "AbortController", "AbortSignal"],
  "web/fetch": ["fetch"],
  "web/headers": ["Headers"],
  "web/messages": ["Request", "Response"],
  "web/streams": ["ReadableStream"],
  "web/forms": ["Blob", "File", "FormData"],
  "web/clone": ["structuredClone"],
  "web/crypto": ["crypto"],
  "node/buffer": ["Buffer"],
};

/** @param {string} entry */
export function installGlobals(entry) {
  Object.assign(globalThis, { global: globalThis, self: globalThis });
  for (const [module, names] of Object.entries(GLOBALS)) {
    for (const name of names) defineLazily(name, () => native.importNow(`toolcell:/${module}.js`)[name]);
  }
  const require = () => native.importNow("toolcell:/commonjs.js").createRequire(entry);
  defineLazily("require", require);
  defineLazily("process", () => require()("node:process"));
}

/**
 * @param {string} name
 * @param {() => unknown} load
 */
function defineLazily(name, load) {
  /** @param {unknown} value */
  const set = (value) => {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    return value;
  };
  Object.defineProperty(globalThis, name, { get: () => set(load()), set, configurable: true });
}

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
  "intl/index": ["Intl"],
};

/** @type {[object, string[]][]} The engine's own versions of these ignore their arguments. */
const LOCALE_METHODS = [
  [String.prototype, ["localeCompare"]],
  [Number.prototype, ["toLocaleString"]],
  [BigInt.prototype, ["toLocaleString"]],
  [Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]],
];

/** @param {string} entry */
export function installGlobals(entry) {
  Object.assign(globalThis, { global: globalThis, self: globalThis });
  for (const [module, names] of Object.entries(GLOBALS)) {
    for (const name of names) defineLazily(globalThis, name, () => native.importNow(`toolcell:/${module}.js`)[name]);
  }
  for (const [prototype, names] of LOCALE_METHODS) {
    const methods = () => native.importNow("toolcell:/intl/index.js").METHODS.get(prototype);
    for (const name of names) defineLazily(prototype, name, () => methods()[name]);
  }
  const require = () => native.importNow("toolcell:/commonjs.js").createRequire(entry);
  defineLazily(globalThis, "require", require);
  defineLazily(globalThis, "process", () => require()("node:process"));
}

/**
 * @param {object} owner
 * @param {string} name
 * @param {() => unknown} load
 */
function defineLazily(owner, name, load) {
  /** @type {(this: object, value: unknown) => unknown} */
  function set(value) {
    Object.defineProperty(this, name, { value, writable: true, configurable: true });
    return value;
  }
  Object.defineProperty(owner, name, { get: () => set.call(owner, load()), set, configurable: true });
}

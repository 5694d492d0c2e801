// The helpers of `node:util` that packages lean on most.

import { setTimeout as sleep } from "./timers/promises.js";

export { format, inspect } from "../inspect.js";
export { TextDecoder, TextEncoder } from "../web/encoding.js";

/** @param {Function & Record<symbol, any>} original Its last parameter is a callback that takes an error first. */
export function promisify(original) {
  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  function promised(...args) {
    return new Promise((resolve, reject) => {
      /** @type {(error: unknown, value: unknown) => void} */
      const callback = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...args, callback);
    });
  }
  return Object.is(original, globalThis.setTimeout) ? sleep : (original[promisify.custom] ?? promised);
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

/** @type {(child: Function, parent: Function) => void} */
export function inherits(child, parent) {
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

/**
 * A script's author can do nothing about a package's warning, so there is none.
 * @param {Function} original
 */
export const deprecate = (original) => original;

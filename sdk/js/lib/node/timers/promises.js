// Timers to await.

import * as timers from "../../web/timers.js";

/** @type {(delay?: number, value?: unknown, options?: { signal?: AbortSignal }) => Promise<unknown>} */
export function setTimeout(delay, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      timers.clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = timers.setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, delay);
    signal?.addEventListener("abort", abort);
  });
}

/** @param {unknown} [value] */
export const setImmediate = (value) => setTimeout(0, value);

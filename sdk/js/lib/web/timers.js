// Timers, with the handles that Node.js gives them.

import { owner, timers } from "../kernel/loop.js";

/** @typedef {(callback: Function, delay?: number, ...args: unknown[]) => Timeout} Scheduler */

let lastId = 0;

class Timeout {
  #id = ++lastId;
  #owner = owner;
  #callback;
  #delay;
  #repeats;

  /**
   * @param {Function} callback
   * @param {unknown} delay
   * @param {unknown[]} args
   * @param {boolean} repeats
   */
  constructor(callback, delay, args, repeats) {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    this.#callback = () => callback(...args);
    this.#delay = Math.max(Number(delay) || 0, repeats ? 1 : 0);
    this.#repeats = repeats;
    this.refresh();
  }

  refresh() {
    const resume = () => {
      if (this.#repeats) this.refresh();
      else timers.delete(this.#id);
      this.#callback();
    };
    timers.set(this.#id, { due: performance.now() + this.#delay, owner: this.#owner, resume });
    return this;
  }

  // No timer keeps a call open, so there is nothing for these two to change.
  ref() {
    return this;
  }

  unref() {
    return this;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

/** @type {Scheduler} */
export const setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, false);

/** @type {Scheduler} */
export const setInterval = (callback, delay, ...args) => new Timeout(callback, delay, args, true);

/** @type {(callback: Function, ...args: unknown[]) => Timeout} */
export const setImmediate = (callback, ...args) => new Timeout(callback, 0, args, false);

/** @param {unknown} timer */
export function clearTimeout(timer) {
  timers.delete(Number(timer));
}

export { clearTimeout as clearImmediate, clearTimeout as clearInterval };

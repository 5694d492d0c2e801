// Files, at once or with a callback.

import { constants, exists, operations } from "../files.js";
import promises from "./fs/promises.js";

const styles = Object.entries(promises)
  .filter(([name]) => name in operations)
  .flatMap(([name, promised]) => [
    [`${name}Sync`, operations[/** @type {keyof typeof operations} */ (name)]],
    [name, withCallback(promised)],
  ]);

/** @param {(...args: unknown[]) => Promise<unknown>} promised */
function withCallback(promised) {
  return (/** @type {any[]} */ ...args) => {
    const callback = args.pop();
    if (typeof callback !== "function")
      throw new TypeError("the last argument must be a callback; or use node:fs/promises");
    // Out of the promise chain, so that what the callback throws fails the call.
    /** @param {...unknown} results */
    const finish = (...results) => queueMicrotask(() => callback(...results));
    promised(...args).then((value) => finish(null, value), finish);
  };
}

export default { ...Object.fromEntries(styles), existsSync: exists, constants, promises };

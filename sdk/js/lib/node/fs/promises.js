// Files, with promises.

import { constants, operations } from "../../files.js";

const promised = Object.entries(operations).map(([name, operation]) => [
  name,
  async (/** @type {unknown[]} */ ...args) => Reflect.apply(operation, undefined, args),
]);

export default { ...Object.fromEntries(promised), constants };

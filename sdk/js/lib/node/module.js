// `require` for ES modules.

export { createRequire } from "../commonjs.js";

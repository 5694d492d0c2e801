// `require`, and the ES modules that stand in for what it loads.

import native from "./native.js";

/** @type {Record<string, { exports: any }>} */
const cache = Object.create(null);

/** @param {string | URL} from The file that specifiers are relative to. */
export function createRequire(from) {
  const importer = String(from).replace(/^file:\/\//, "");
  /** @param {string} specifier */
  const resolve = (specifier) => native.resolve(importer, specifier);
  return Object.assign((/** @type {string} */ specifier) => exportsOf(resolve(specifier)), { resolve, cache });
}

/**
 * The source of an ES module that exports what `require` gives: the whole, and each member.
 * @param {string} name
 */
export function facade(name) {
  const all = exportsOf(name);
  const keys = typeof all === "string" || Array.isArray(all) ? [] : Object.keys(all ?? {});
  const members = keys
    .filter((key) => key !== "default" && key.isWellFormed())
    .map((key) => JSON.stringify(key))
    .map((key, index) => `const $${index} = all[${key}]; export { $${index} as ${key} };`);
  return `import { exportsOf } from "toolcell:/commonjs.js"; const all = exportsOf(${JSON.stringify(name)}); export default all; ${members.join("")}`;
}

/** @param {string} name A resolved name. */
export function exportsOf(name) {
  if (name in cache) return cache[name].exports;
  // A module is in the cache while it runs, so that two can require each other.
  const module = { id: name, filename: name, exports: {}, require: createRequire(name) };
  cache[name] = module;
  try {
    evaluate(module);
  } catch (error) {
    delete cache[name];
    throw error;
  }
  return module.exports;
}

/** @param {{ id: string, exports: any, require: Function }} module */
function evaluate(module) {
  const { id, exports, require } = module;
  if (id.startsWith("node:") || id.startsWith("toolcell:")) {
    const { default: main = {}, ...members } = native.importNow(id.replace(/^node:(.*)/, "toolcell:/node/$1.js"));
    module.exports = Object.assign(main, members);
  } else if (id.endsWith(".json")) {
    module.exports = readJson(id);
  } else {
    const body = native.compileCommonJs(id);
    if (body) body.call(exports, exports, require, module, id, id.slice(0, id.lastIndexOf("/")));
    else module.exports = native.importNow(id);
  }
}

/** @param {string} path */
function readJson(path) {
  try {
    return JSON.parse(native.decodeUtf8(native.readFile(path), false).replace(/^\ufeff/, ""));
  } catch (error) {
    const { message, stack } = /** @type {Error} */ (error);
    const line = /<input>:(\d+)/.exec(stack ?? "")?.[1] ?? 1;
    throw new SyntaxError(`${path.replace("/app/", "")}:${line}: ${message}`);
  }
}

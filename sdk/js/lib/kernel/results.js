// Turns what a function returns into a tool's result.

/** @import { Block, Outcome, Result } from "../native.js" */

/** One block of content, as `image()` and its kin make it. */
export class Content {
  /** @param {Block} block */
  constructor(block) {
    this.block = block;
  }

  toJSON() {
    throw new TypeError("content such as image() must be returned alone or in a list, not inside an object");
  }
}

/** A whole result, as `result()` makes it. */
export class Finished {
  /** @param {Result} result */
  constructor(result) {
    this.result = result;
  }
}

/**
 * @param {string} text
 * @returns {Result}
 */
export function failure(text) {
  return { content: [text], isError: true };
}

/**
 * @param {any} value
 * @returns {Outcome}
 */
export function toResult(value) {
  if (value === undefined) return { content: [], isError: false };
  if (typeof value !== "object") return toText(value);
  if (value instanceof Finished) return value.result;
  if (value instanceof Content || (Array.isArray(value) && value.some((item) => item instanceof Content))) {
    return { content: [value].flat().map(toBlock), isError: false };
  }
  const json = toJson(value);
  return json[0] === "{" ? { content: [json], isError: false, structured: json } : unquoted(json);
}

/**
 * @param {unknown} value
 * @returns {Block}
 */
export function toBlock(value) {
  return value instanceof Content ? value.block : toText(value);
}

/** @param {unknown} value */
function toText(value) {
  switch (typeof value) {
    case "string":
      return value.toWellFormed();
    // Unlike JSON, this does not pass NaN and Infinity off as null.
    case "number":
    case "boolean":
    case "bigint":
      return String(value);
    default:
      return unquoted(toJson(value));
  }
}

/**
 * Like `JSON.stringify`, but keeps what that would drop or refuse: bigints, maps, sets, errors.
 * @param {unknown} value
 */
export function toJson(value) {
  const json = JSON.stringify(value, replace);
  if (json === undefined) throw new TypeError(`a value of type ${typeof value} has no JSON form`);
  // Half a surrogate pair is written as an escape that other parsers refuse.
  return json.includes("\\ud") ? json.replace(/\\(?:ud[89a-f]..|.)/g, (it) => (it.length > 2 ? "\ufffd" : it)) : json;
}

/**
 * @param {string} _key
 * @param {any} value
 */
function replace(_key, value) {
  if (typeof value === "bigint") return /** @type {any} */ (JSON).rawJSON(String(value));
  if (typeof value !== "object" || value === null || value.constructor === Object || Array.isArray(value)) return value;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (value instanceof Promise) throw new TypeError("it holds a promise; await that first");
  return value[Symbol.iterator] && !(value instanceof String) ? Array.from(value) : value;
}

/** @param {string} json A date or a URL is a string in JSON, and so plain text. */
function unquoted(json) {
  return json[0] === '"' ? JSON.parse(json) : json;
}

// Makes tools of a script's exported functions.

import native from "../native.js";
import { CLASS_KEYWORD, parseArguments } from "./arguments.js";

/**
 * What `src/signature/` reads from a function's source.
 * @typedef {object} Signature
 * @property {number | null} position Where the entry file defines it.
 * @property {string} description
 * @property {any} schema
 * @property {string[] | null} names The argument for each parameter, unless one takes them all.
 * @property {boolean} rest The last is a list to spread.
 */

/** @typedef {{ name: string, key: string, self: unknown, fn: Function & Record<string, any> }} Exported */

/**
 * The tools by name, in the order of the source.
 * @param {string} entry
 * @param {Record<string, any>} exports
 */
export function findTools(entry, exports) {
  const functions = exportedFunctions(entry, exports);
  if (functions.length === 0) {
    throw "it exports no function; each tool is an exported function, such as `export function add(a, b) {}`";
  }
  /** @type {Signature[]} */
  const signatures = JSON.parse(
    native.describe(
      entry,
      functions.map(({ key, fn }) => [key, sourceOf(fn)]),
    ),
  );
  const tools = functions.map((exported, index) => makeTool(exported, signatures[index]));
  return new Map(tools.sort((a, b) => a.position - b.position).map((tool) => [tool.definition.name, tool]));
}

/**
 * @param {string} entry
 * @param {Record<string, any>} exports
 * @returns {Exported[]}
 */
function exportedFunctions(entry, exports) {
  /** @type {(self: any) => Exported[]} */
  const membersOf = (self) =>
    Object.entries(self)
      .filter(([name, fn]) => name !== "default" && isTool(fn))
      .map(([name, fn]) => ({ name, key: name, self, fn }));

  const named = membersOf(exports);
  const main = exports.default;
  if (isTool(main)) {
    if (named.some(({ fn }) => fn === main)) return named;
    const name = main.name && main.name !== "default" ? main.name : stemOf(entry);
    return [...named, { name, key: "default", self: undefined, fn: main }];
  }
  if (typeof main !== "object" || main === null) return named;
  return [...named, ...membersOf(main).filter(({ name }) => !(name in exports))];
}

/** @param {unknown} value */
function isTool(value) {
  // Only a class has a `prototype` that cannot be replaced.
  return typeof value === "function" && Object.getOwnPropertyDescriptor(value, "prototype")?.writable !== false;
}

/** @param {Function} fn */
function sourceOf(fn) {
  return Function.prototype.toString.call(fn).toWellFormed();
}

/** @param {string} path */
function stemOf(path) {
  return path.slice(path.lastIndexOf("/") + 1, path.lastIndexOf("."));
}

/**
 * @param {Exported} exported
 * @param {Signature} signature
 */
function makeTool({ name, self, fn }, signature) {
  const explicit = explicitSchema(name, fn, "input");
  const { schema, rest } = signature;
  // Beside a schema of the author's, parameters that it does not name get the whole object.
  const byName = !explicit || signature.names?.some((key) => Object.hasOwn(explicit.properties, key));
  const names = byName ? signature.names : null;
  const inputSchema = JSON.stringify(explicit ?? schema, (key, value) =>
    key === CLASS_KEYWORD && typeof value === "string" ? undefined : value,
  );
  const guide = { ...schema, ...explicit, properties: { ...explicit?.properties, ...schema.properties } };
  const converts = JSON.stringify(schema).includes(CLASS_KEYWORD);

  return {
    position: signature.position ?? Number.MAX_SAFE_INTEGER,
    definition: {
      name,
      description: String(fn.description ?? signature.description) || undefined,
      inputSchema,
      outputSchema: JSON.stringify(explicitSchema(name, fn, "output")),
      annotations: checkedAnnotations(name, fn.annotations),
      extra: JSON.stringify({ title: fn.title, icons: fn.icons, _meta: fn._meta }),
    },
    /**
     * @param {string} json
     * @param {boolean} mayRound
     */
    call(json, mayRound) {
      const given = parseArguments(json, guide, converts, mayRound);
      if (names === null) return collect(fn.call(self, given));
      const values = [];
      for (let index = 0; index < names.length; index++) {
        values[index] = Object.hasOwn(given, names[index]) ? given[names[index]] : undefined;
      }
      return collect(fn.apply(self, rest ? values.concat(values.pop() ?? []) : values));
    },
  };
}

/** @param {any} returned An async generator's result is the list of what it yields. */
function collect(returned) {
  return typeof returned === "object" && returned?.[Symbol.asyncIterator] ? Array.fromAsync(returned) : returned;
}

/**
 * A JSON Schema as it is, or the one that a library such as Zod gives for its own kind.
 * @param {string} tool
 * @param {Record<string, any>} fn
 * @param {"input" | "output"} side
 */
function explicitSchema(tool, fn, side) {
  const given = fn[`${side}Schema`];
  if (given === undefined) return undefined;
  const standard = given?.["~standard"];
  const schema = standard ? standard.jsonSchema?.[side]({ target: "draft-2020-12" }) : given;
  if (schema?.type !== "object" && !(schema?.type === undefined && schema?.properties)) {
    throw `${tool}.${side}Schema must be a JSON Schema such as { type: "object", properties: {} }`;
  }
  return { type: "object", properties: {}, ...schema };
}

/**
 * @param {string} tool
 * @param {Record<string, unknown>} [annotations]
 */
function checkedAnnotations(tool, annotations) {
  const hints = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
  for (const [key, value] of Object.entries(annotations ?? {})) {
    if (key === "title" ? typeof value !== "string" : !hints.includes(key) || typeof value !== "boolean") {
      throw `${tool}.annotations.${key} is not valid; there are a string, title, and the booleans ${hints.join(", ")}`;
    }
  }
  return annotations ?? {};
}

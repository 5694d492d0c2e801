import assert from "node:assert/strict";
import { test } from "node:test";
import { seeded, serve } from "./harness.js";

const string = { type: "string" };
const number = { type: "number" };
const boolean = { type: "boolean" };
const oneOf = (...values) => ({ type: typeof values[0], enum: values });
const list = (items) => ({ type: "array", items });
const object = (properties, ...required) => ({ type: "object", properties, ...(required.length > 0 && { required }) });
const point = object({ x: { ...number, description: "Across." }, y: number }, "x");

const DECLARATIONS = `
  import type { Point } from "./shapes.js";
  import * as shapes from "./shapes";
  enum Colour { Red = "red", Blue = "blue" }
  enum Level { Low, High = 5, Top }
  const UNITS = ["cm", "in"] as const;
  const RATES = { usd: 1, eur: () => 2 };
  type integer = number;
  type Box<T = string> = { item: T };
  interface Solid extends Point { /** @integer @minimum 1 */ z: number }
  interface Tree { children: Tree[] }
  interface Merged { a: string }
  interface Merged { b?: string; /** Not about c. */
 c?: string }
`;

const TYPES = {
  "string[]": list(string),
  "ReadonlyArray<boolean>": list(boolean),
  '"a" | "b"': oneOf("a", "b"),
  "1 | -2.5": oneOf(1, -2.5),
  "string | null": { anyOf: [string, { type: "null" }] },
  "string & { brand: 1 }": string,
  unknown: {},
  integer: { type: "integer" },
  bigint: { type: "integer" },
  Date: { ...string, format: "date-time" },
  "Set<string>": { ...list(string), uniqueItems: true },
  Colour: oneOf("red", "blue"),
  "Colour.Red": oneOf("red"),
  Level: { ...oneOf(0, 5, 6), description: "0 = Low, 5 = High, 6 = Top" },
  "(typeof UNITS)[number]": oneOf("cm", "in"),
  "keyof typeof RATES": oneOf("usd", "eur"),
  'Exclude<Colour, "red">': oneOf("blue"),
  "[x: number, y: number]": { ...list(number), minItems: 2, maxItems: 2 },
  "[string, ...number[]]": { ...list({ anyOf: [string, number] }), minItems: 1, prefixItems: [string] },
  "Record<string, number>": { ...object({}), additionalProperties: number },
  "{ [key: string]: boolean }": { ...object({}), additionalProperties: boolean },
  "{ [key in Colour]?: number }": object({ red: number, blue: number }),
  Point: point,
  "shapes.Point": point,
  'import("./shapes.ts").Point': point,
  'Point["y"]': number,
  'Required<Pick<Point, "y">>': object({ y: number }, "y"),
  'Partial<Omit<Solid, "x" | "z">>': object({ y: number }),
  Solid: object({ ...point.properties, z: { type: "integer", minimum: 1 } }, "x", "z"),
  "Box<Box>": object({ item: object({ item: string }, "item") }, "item"),
  Tree: object({ children: list(object({})) }, "children"),
  Merged: object({ a: string, b: string, c: string }, "a"),
};

const JSDOC_TYPES = {
  "Array.<string>": list(string),
  "Object<string, number>": { ...object({}), additionalProperties: number },
  "(string|number)": { anyOf: [string, number] },
  "?string": { anyOf: [string, { type: "null" }] },
  "*": {},
  int: { type: "integer" },
  "{a: string, b?: number}": object({ a: string, b: number }, "a"),
  Pet: object({ name: { ...string, description: "Its name." }, age: number }, "name"),
  Mood: oneOf("calm", "cross"),
};

const functionsFor = (types, write) => Object.keys(types).map(write).join("\n");

const server = await serve({
  "typed/index.ts": DECLARATIONS + functionsFor(TYPES, (type, index) => `export function ts${index}(v: ${type}) {}`),
  "typed/shapes.ts": 'export * from "./index"; export interface Point { /** Across. */ x: number; y?: number }',
  "jsdoc.js": `
    /**
     * @typedef {object} Pet
     * @property {string} name Its name.
     * @property {number} [age]
     * @typedef {"calm" | "cross"} Mood
     */
    ${functionsFor(JSDOC_TYPES, (type, index) => `/** @param {${type}} v */ export function js${index}(v) {}`)}`,
  "forms/index.ts": `
    /**
     * Searches for a@b.example.
     *
     * Use \`@param\` freely.
     * @param query - What to find,
     *   on two lines.
     * @returns The hits.
     */
    // biome-ignore lint: a line comment may come between.
    export async function search(query: string, limit = 10, /** Loud. */ loud?: boolean, ...tags: string[]) {
      return [query, limit, loud ?? "unset", tags];
    }
    /** Moves. @param to Where. */
    export const move = ({ to, by = 1 }: { to: string; by?: number }) => [to, by];
    export const loose = ({ a, b = 1 }: Unknown, c: unknown = true) => {};
    export const act = ({ kind }: { kind: "a"; a: number } | { kind: "b" }) => kind;
    type Handler = (id: number) => string;
    export const typed: Handler = (id) => String(id);
    /** Twice. */
    export function twice(v: string): string;
    export function twice(v: string | number) { return [v, v]; }
    const logged = (fn: any) => (...args: unknown[]) => fn(...args);
    /** Wrapped. */
    export const wrapped = logged((n: number) => n + 1);
    const times = (k: number) => (n = 0) => n * k;
    export const triple = times(3);
    /** Listed. */
    function hidden(n: number) { return n; }
    export { hidden as listed };
    export { far as near } from "./more.ts";
    export * from "./more.ts";
    export class NotATool {}
    export const NOT_A_TOOL = 1;
    export default function greet(name: string) { return name; }`,
  "forms/more.ts": "/** Far. */ export const far = function (km: number) { return km; };",
  "plain.js": `
    export function untyped(a, b = "x") { return [a, b]; }
    /**
     * @param {object} args
     * @param {string} args.city The city.
     * @param {number} [args.days=3]
     * @param {object[]} args.stops
     * @param {string} args.stops[].name
     */
    export function dotted({ city, days, stops }) {}
    /** @param {string} city */
    export function direct({ city }) {}
    /** @param {...number} terms */
    export const total = (...terms) => terms.reduce((a, b) => a + b, 0);
    export const byName = (b, a) => [a, b];
    byName.inputSchema = { type: "object", properties: { a: { type: "integer" }, b: { type: "integer" } } };
    export const whole = (args) => args;
    Object.assign(whole, {
      title: "Whole",
      description: "Set by hand.",
      inputSchema: { properties: { a: { type: "integer" } } },
      outputSchema: { type: "object", properties: {}, required: ["a"] },
      annotations: { readOnlyHint: true },
    });
    export default { /** A method. @param {number} n */ method(n) { return this.helper * n; }, helper: 2 };`,
  "common.js": `
    /** Old. @param {number} n */
    function old(n) { return n; }
    module.exports = { old };
    /** Older. */
    module.exports.older = (n) => n;`,
  "anonymous.mjs": "export default (text) => text;",
});
const schemaOf = (tool) => server.tools[tool].inputSchema;

for (const [prefix, types] of Object.entries({ ts: TYPES, js: JSDOC_TYPES })) {
  for (const [index, [type, schema]] of Object.entries(types).entries()) {
    test(`the ${prefix} type ${type}`, () => assert.deepEqual(schemaOf(prefix + index), object({ v: schema }, "v")));
  }
}

test("parameters are optional, defaulted, described and spread", async () => {
  assert.equal(server.tools.search.description, "Searches for a@b.example.\n\nUse `@param` freely.");
  const properties = {
    query: { ...string, description: "What to find,\n  on two lines." },
    limit: { ...number, default: 10 },
    loud: { ...boolean, description: "Loud." },
    tags: list(string),
  };
  assert.deepEqual(schemaOf("search"), object(properties, "query"));
  assert.deepEqual(await server.json("search", { query: "q" }), ["q", 10, "unset", []]);
  assert.deepEqual(await server.json("search", { query: "q", loud: null, tags: ["a"] }), ["q", 10, "unset", ["a"]]);
  assert.deepEqual(schemaOf("untyped"), object({ a: {}, b: { ...string, default: "x" } }, "a"));
  const options = object({ a: {}, b: { ...number, default: 1 } });
  assert.deepEqual(schemaOf("loose"), object({ arg1: options, c: { default: true } }, "arg1"));
  assert.equal(await server.json("total", { terms: [1, 2, 3] }), 6);
});

test("one destructured parameter is the arguments themselves", async () => {
  const to = { ...string, description: "Where." };
  assert.deepEqual(schemaOf("move"), object({ to, by: { ...number, default: 1 } }, "to"));
  assert.deepEqual(await server.json("move", { to: "x" }), ["x", 1]);
  assert.deepEqual(schemaOf("act"), object({ kind: oneOf("a", "b"), a: number }, "kind"));
  assert.deepEqual(schemaOf("direct"), object({ city: string }, "city"));
  const properties = {
    city: { ...string, description: "The city." },
    days: { ...number, default: 3 },
    stops: list(object({ name: string }, "name")),
  };
  assert.deepEqual(schemaOf("dotted"), object(properties, "city", "stops"));
});

test("every form of export is a tool, with its doc comment and types", async () => {
  const expected = {
    typed: [undefined, { id: number }],
    twice: ["Twice.", { v: { anyOf: [string, number] } }],
    wrapped: ["Wrapped.", { n: number }],
    triple: [undefined, { n: { ...number, default: 0 } }],
    listed: ["Listed.", { n: number }],
    near: ["Far.", { km: number }],
    far: ["Far.", { km: number }],
    greet: [undefined, { name: string }],
    method: ["A method.", { n: number }],
    old: ["Old.", { n: number }],
    older: ["Older.", { n: {} }],
    anonymous: [undefined, { text: {} }],
  };
  for (const [name, signature] of Object.entries(expected)) {
    assert.deepEqual([server.tools[name].description, schemaOf(name).properties], signature, name);
  }
  assert.deepEqual(
    Object.keys(server.tools).filter((name) => /^not|hidden|helper/i.test(name)),
    [],
  );
  assert.equal(await server.json("wrapped", { n: 1 }), 2);
  assert.equal(await server.json("method", { n: 4 }), 8);
});

test("properties of the function replace what its source says", async () => {
  assert.deepEqual(await server.json("byName", { a: 1, b: 2 }), [1, 2]);
  assert.deepEqual(await server.json("whole", { a: 1 }), { a: 1 });
  const { title, description, annotations, inputSchema, outputSchema } = server.tools.whole;
  assert.deepEqual([title, description, annotations], ["Whole", "Set by hand.", { readOnlyHint: true }]);
  assert.deepEqual(inputSchema, object({ a: { type: "integer" } }));
  assert.deepEqual(outputSchema.required, ["a"]);
});

test("any value of a random type passes its schema unchanged, and a wrong one does not", async () => {
  const { below, pick, some } = seeded();
  const leaves = [
    () => ["string", pick(["", "5", "é😀", "2030-01-31"])],
    () => ["number", pick([0, -1.5, 2 ** 53 - 1, 1e300])],
    () => ["bigint", below(100)],
    () => ["Date", new Date(below(2 ** 31) * 1000).toISOString()],
    () => ['"a" | 2 | null', pick(["a", 2, null])],
  ];
  const branches = [
    ([type, value]) => [`(${type})[]`, some(2, () => value)],
    ([type, value]) => [`Set<${type}>`, [value]],
    ([type, value]) => [`Map<string, ${type}>`, { key: value }],
    ([type, value]) => [`Record<string, ${type}>`, { key: value }],
    ([type, value]) => [`(${type}) | null`, value],
    ([a, x], [b, y]) => [`[${a}, ${b}]`, [x, y]],
    ([a, x], [b]) => [`{ a: ${a}; b?: ${b} }`, { a: x }],
  ];
  const sample = (depth) =>
    below(depth + 1) === 0 ? pick(leaves)() : pick(branches)(sample(depth - 1), sample(depth - 1));
  const samples = Array.from({ length: 150 }, () => sample(4));
  const source = samples.map(([type], index) => `export const echo${index} = (v: ${type}) => ({ v });`).join("\n");
  const echoes = await serve({ "echoes.ts": source });
  for (const [index, [type, v]] of samples.entries()) {
    assert.deepEqual(await echoes.json(`echo${index}`, { v }), { v }, type);
    assert.equal((await echoes.call(`echo${index}`, { v: true })).isError, true, type);
  }
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { command, ROOT, serve } from "./harness.js";

const manifest = (fields) => JSON.stringify({ name: "any", ...fields });

test("relative imports, JSON, and await at the top level", async () => {
  const server = await serve({
    "folder/index.js": `
      import { a } from "./lib/a";
      import data, { size } from "./data.json" with { type: "json" };
      import { readFileSync } from "fs";
      const ready = await new Promise((resolve) => setTimeout(resolve, 5, "ready"));
      export async function all() {
        const { b } = await import("./lib/b.js");
        const missing = await import("./missing.js").catch((error) => error.message.slice(0, 13));
        return [a(), b, data, size, ready, missing, readFileSync(new URL("note.txt", import.meta.url), "utf8")];
      }`,
    "folder/lib/a/index.mjs": 'import { b } from "../b.js"; export const a = () => b + 1;',
    "folder/lib/b.ts": 'import "./a"; export const b: number = 1;',
    "folder/data.json": '\ufeff{ "size": 3 }',
    "folder/note.txt": "note",
  });
  assert.deepEqual(await server.json("all"), [2, 1, { size: 3 }, 3, "ready", "cannot import", "note"]);
});

test("packages resolve as in Node.js, preferring what is built for browsers", async () => {
  const packages = {
    "@scope/modern/package.json": manifest({
      exports: {
        ".": { node: "./node.js", import: "./esm.js", require: "./cjs.cjs" },
        "./parts/*": "./src/*.js",
      },
      imports: { "#own": "./src/part.js" },
    }),
    "@scope/modern/esm.js": 'export { default } from "#own";',
    "@scope/modern/cjs.cjs": 'module.exports = "required";',
    "@scope/modern/src/part.js": 'export default "part";',
    "classic/package.json": manifest({ main: "lib/main", browser: { "./lib/os.js": "./lib/web.js", net: false } }),
    "classic/lib/main.js": `sloppy = 1; exports.early = 1;
      Object.assign(exports, { os: require("./os"), net: require("net"), circle: require("./circle"),
        nested: require("nested"), modern: require("@scope/modern"), esm: require("@scope/modern/parts/part").default });`,
    "classic/lib/os.js": 'require("child_process");',
    "classic/lib/web.js": 'module.exports = "web";',
    "classic/lib/circle.js": 'module.exports = require("./main").early; return;',
    "classic/node_modules/nested/index.js": 'module.exports = "inner";',
    "nested/index.js": 'module.exports = "outer";',
  };
  const server = await serve({
    ...Object.fromEntries(Object.entries(packages).map(([path, text]) => [`app/node_modules/${path}`, text])),
    "app/index.ts": `import modern from "@scope/modern";
      import classic, { os } from "classic";
      export const all = () => [modern, os, classic, require("nested")];`,
  });
  const classic = { early: 1, os: "web", net: {}, circle: 1, nested: "inner", modern: "required", esm: "part" };
  assert.deepEqual(await server.json("all"), ["part", "web", classic, "outer"]);
});

test("a script that cannot load is reported with its file, line and reason", async () => {
  const tool = "\nexport function f() {}";
  const cases = {
    "syntax.ts": ["\n\nconst a: = 1;", /syntax.ts:3: Unexpected token/],
    "twice.js": [`let a;\nlet a;${tool}`, /twice.js:2/],
    "throws.js": [`\nnull.a;${tool}`, /TypeError.{0,120}throws.js:2/s],
    "spawn.js": [`\nimport { exec } from "child_process";${tool}`, /spawn.js:2: .*child_process.*no such module/],
    "member.js": [`\nimport { watch } from "node:fs";${tool}`, /member.js:2: node:fs has no export named watch/],
    "package.js": [`import "left-pad";${tool}`, /package.js:1: .*left-pad is not installed.*toolcell build/],
    "sibling.js": [`import "./other.js";${tool}`, /sibling.js:1: .*sees only itself/],
    "remote.js": [`import "https://a.example/a.js";${tool}`, /remote.js:1: .*only files, npm packages/],
    "sdk.js": [`import "@modelcontextprotocol/sdk/server/mcp.js";${tool}`, /sdk.js:1: .*export each tool/],
    "decorated.ts": [`\n@sealed class A {}${tool}`, /decorated.ts:2: decorators are not supported/],
    "latin.js": [Buffer.from("\n// caf\xe9", "latin1"), /latin.js:2: this is not UTF-8/],
    "nothing.js": ["function f() {}", /nothing.js: it exports no function/],
    "schema.js": [`${tool}\nf.inputSchema = { a: "string" };`, /schema.js: f.inputSchema must be a JSON Schema/],
    "hint.js": [`${tool}\nf.annotations = { readonly: true };`, /hint.js: f.annotations.readonly is not valid/],
    "stuck.js": [`await new Promise(() => {});${tool}`, /stuck.js: .*nothing is left to settle/],
    "data/index.js": [`import "./bad.json";${tool}`, /bad.json:2: /],
    "nested.js": [`${"(".repeat(200_000)}${tool}`, /nested/],
  };
  const plugins = Object.fromEntries(Object.entries(cases).map(([path, [source]]) => [path, source]));
  const output = await command(
    { ...plugins, "data/bad.json": "{\n,}", "fine.js": "export function survivor() {}" },
    "list",
  );
  for (const [, pattern] of Object.values(cases)) assert.match(output, pattern);
  assert.match(output, /survivor/);
});

test("the examples work", async () => {
  const args = ["javascript", "typescript"].flatMap((language) => ["--plugins", `${ROOT}/examples/${language}`]);
  const server = await serve({}, { args });
  assert.deepEqual(await server.json("count_words", { text: "a b a", top: 1 }), {
    words: 3,
    commonest: [{ word: "a", count: 2 }],
  });
  assert.equal(await server.text("slugify", { title: "Crème brûlée!" }), "creme-brulee");
  const task = await server.json("add_task", { title: "Write", due: "2030-01-31T00:00:00Z" });
  assert.deepEqual(await server.json("list_tasks", { priority: "normal" }), [task]);
  assert.equal((await server.json("finish_task", { id: task.id })).done, true);
  assert.match(await server.error("finish_task", { id: 99 }), /no task 99/);
});

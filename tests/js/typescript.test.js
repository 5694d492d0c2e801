import assert from "node:assert/strict";
import { test } from "node:test";
import { seeded, serve } from "./harness.js";

/** Function bodies, and what each returns. */
const BODIES = {
  "enums count, refer back and map both ways": [
    `enum E { A, B = 4, C, D = B | E.C << 1, "e-f" = "text" }
     const enum Flag { On = 1 }
     enum E { G = 9 }
     return [E.A, E.C, E.D, E[4], E["e-f"], E["text"] ?? null, Flag.On, E.G];`,
    [0, 5, 14, "B", "text", null, 1, 9],
  ],
  "parameter properties are set after super": [
    `class Base { constructor(protected readonly a: number) {} }
     class Child extends Base implements Named, Other<string> {
       constructor(a: number, public b = 2, private c?: string) { super(a)
         this.b *= 2 }
     }
     return new Child(1, 2, "c");`,
    { a: 1, b: 4, c: "c" },
  ],
  "class members lose their modifiers": [
    `abstract class Shape<T> {
       abstract area(): number
       abstract readonly sides: number
       declare ghost: string;
       [key: string]: unknown
       private static readonly count: number = 3
       label?: string
       size!: number
       first = 1
       public ["computed"]() { return Shape.count }
       get: number
       overloaded(a: string): string
       overloaded?<U>(this: Shape<T>, a: U) { return a }
     }
     const shape = new (class extends Shape<string> { override area() { return 7 } })();
     return [Object.keys(shape), shape.computed(), shape.overloaded(5), shape.area()];`,
    [["label", "size", "first", "get"], 3, 5, 7],
  ],
  "statements without semicolons stay apart": [
    `const seen: number[] = []
     const push = (n: number) => seen.push(n)
     const alias = push as unknown as (n: number) => void
     type Gone = 1
     (push)(1)
     const size = seen.length satisfies number
     ;[2].forEach(push)
     if (size > 5) type: { push(9) }
     return seen`,
    [1, 2],
  ],
  "arrows and assertions may span lines": [
    `const f = async <
       T,
     >(a: T): Promise<
       T
     > => a;
     const g = () => <{ a: number }>{ a: 1 };
     let late!: number;
     (late as any) = 2;
     try { throw 1; } catch (error: unknown) {}
     const make = Array<number>;
     return <number[]>
       [await f<number>(3), g()!.a, late, new Map<string, number>().size, make(2).length];`,
    [3, 1, 2, 0, 2],
  ],
};

const entries = Object.entries(BODIES);
const server = await serve({
  "bodies.ts": entries.map(([, [body]], index) => `export async function body${index}() {\n${body}\n}`).join("\n"),
  "imports/index.ts": `
    import { Unused } from "not-installed";
    import Default, { Kind, type Marked, value } from "./mixed";
    import type { Absent } from "./absent";
    import { Declared } from "./ambient";
    declare const injected: string;
    declare global { var extra: number }
    declare module "other" { export const a: 1 }
    export type { Marked };
    export { Kind };
    export { Shape, value as again } from "./mixed";
    export function tally() { return 1; }
    export namespace tally {
      export let count = 0;
      export enum Step { One = 1 }
      export namespace inner { export const bump = () => (count += Step.One); }
      export interface Ignored {}
    }
    export function imported(kind: Kind, declared: Declared, more?: Default) {
      tally.inner.bump();
      return [kind, declared, value, tally.count];
    }`,
  "imports/mixed.ts": `
    export type Kind = "a" | "b";
    interface Shape {}
    export default Shape;
    export { Shape };
    export type Marked = 1;
    export const value = 42;`,
  "imports/ambient.d.ts": "export interface Declared { n: number }",
  "naïve 工具.ts":
    '\ufeff#!/usr/bin/env node\r\n/**\r\n * 加法。\r\n */\r\nexport function odd(数: "é") {\r\n  throw Error(数);\r\n}',
});

for (const [index, [name, [, expected]]] of entries.entries()) {
  test(name, async () => assert.deepEqual(await server.json(`body${index}`), expected));
}

test("imports and exports of types vanish, and namespaces merge", async () => {
  assert.deepEqual(await server.json("imported", { kind: "a", declared: { n: 1 } }), ["a", { n: 1 }, 42, 1]);
  assert.deepEqual(server.tools.imported.inputSchema.properties.declared.required, ["n"]);
});

test("a byte order mark, a shebang, CRLF and names beyond ASCII", async () => {
  assert.equal(server.tools.odd.description, "加法。");
  assert.match(await server.error("odd", { 数: "é" }), /^Error: é\n {4}at odd \(naïve 工具\.ts:6:\d+\)$/);
});

test("random types in random places change neither the result nor the line", async () => {
  const { pick, some } = seeded();
  const gap = () => pick(["", " ", "\n", "\r\n", " /* ?, é! */ ", " // as, >\n"]);
  const type = () =>
    pick([
      () => "number",
      () => `Map<${gap()}"é😀",${gap()}${type()}>`,
      () => `{${gap()}a?: ${type()}${gap()}}`,
      () => `(${gap()}(a: ${type()}) => void)`,
    ])();
  // Each of these is worth one.
  const one = () =>
    pick([
      () => "1",
      () => `(${one()} as ${gap()}${type()})`,
      () => `(<${type()}>${gap()}${one()})`,
      () => `(${one()})!`,
      () => `(<T,${gap()}>(a${gap()}?${gap()}: ${type()}):${gap()}${type()} => a)<${type()}>(${one()})`,
      () => `new (class { constructor(private v:${gap()}${type()}) {} })(${one()}).v`,
    ])();
  const statement = (index) =>
    pick([
      () => `sum += ${one()} satisfies ${type()}`,
      () => `let v${index}:${gap()}${type()} = ${one()}; sum += v${index}`,
      () => `sum++\ninterface I${index} {${gap()}a: ${type()} }`,
      () => `enum E${index} {${gap()}A,${gap()}B${gap()}}\nsum += E${index}.B`,
    ])() + pick([";", "\n", ";\n"]);

  let source = "";
  const expected = Array.from({ length: 120 }, (_, index) => {
    const statements = some(6, statement);
    source += `export function f${index}() { let sum = 0;\n${statements.join("")} throw Error(sum) }`;
    const line = source.split("\n").length;
    source += "\n";
    return new RegExp(`^Error: ${statements.length}\\n {4}at f${index} \\(random\\.ts:${line}:`);
  });
  const random = await serve({ "random.ts": source });
  for (const [index, pattern] of expected.entries()) assert.match(await random.error(`f${index}`), pattern);
});

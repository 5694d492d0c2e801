import assert from "node:assert/strict";
import { test } from "node:test";
import { starter_greet } from "./index.js";

test("greets by name", () => {
  assert.equal(starter_greet("Ada"), "Hello, Ada!");
});

test("an empty name is an error", () => {
  assert.throws(() => starter_greet(""), /empty/);
});

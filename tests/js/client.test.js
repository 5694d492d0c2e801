import assert from "node:assert/strict";
import { test } from "node:test";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
  LoggingMessageNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { eventually, serve } from "./harness.js";

const server = await serve(
  {
    "talk.js": `import { canAsk, cancellation, elicit, log, progress, roots, sample } from "toolcell";
      const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));
      const events = [];
      export const drain = () => events.splice(0);
      export async function report() {
        progress(1, 2, "half");
        log("warning", { disk: "low" });
        await sleep(50);
        return "done";
      }
      export async function interview() {
        events.push("began");
        const { content } = await elicit("Who?", { properties: { name: { type: "string" } } });
        const [reply, folders] = await Promise.all([sample("Greet " + content.name), roots()]);
        return [canAsk("user"), reply.content.text, folders[0].uri];
      }
      export const confirm = async () => (await elicit("Sure?")).action;
      export const kindOfAnswer = async () => typeof (await elicit("Id?")).content.id;
      export async function endless(how) {
        cancellation().addEventListener("abort", () => events.push("aborted"));
        progress(0);
        for (;;) await (how === "spin" ? null : sleep(60_000));
      }
      export function remind() {
        setTimeout(() => events.push("reminded"), 1);
        return "set";
      }`,
    "mute.js": 'import { elicit } from "toolcell"; export const ungranted = () => elicit("May I?");',
  },
  {
    config: '[plugins.talk]\nask = ["user", "model", "roots"]',
    capabilities: { elicitation: {}, sampling: {}, roots: {} },
  },
);
const { client } = server;

test("progress and logs reach the client", async () => {
  const [reports, logs] = [[], []];
  client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) =>
    logs.push([params.level, params.data]),
  );
  await client.setLoggingLevel("info");
  await server.call("report", {}, { onprogress: (report) => reports.push(report) });
  assert.deepEqual(reports, [{ progress: 1, total: 2, message: "half" }]);
  assert.deepEqual(logs, [["warning", { disk: "low" }]]);
});

test("a call waits for its answers while others run, and no code runs twice", async () => {
  let meanwhile;
  client.setRequestHandler(ElicitRequestSchema, async () => {
    meanwhile = await server.json("drain");
    return { action: "accept", content: { name: "Ada" } };
  });
  client.setRequestHandler(CreateMessageRequestSchema, ({ params }) => ({
    ...params.messages[0],
    role: "assistant",
    model: "echo",
  }));
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] }));
  assert.deepEqual(await server.json("interview"), [true, "Greet Ada", "file:///project"]);
  assert.deepEqual([meanwhile, await server.json("drain")], [["began"], []]);
});

test("of too many calls that wait for answers, the oldest is given up", async () => {
  const replies = [];
  client.setRequestHandler(ElicitRequestSchema, () => new Promise((resolve) => replies.push(resolve)));
  const calls = [];
  while (calls.length <= 64) {
    calls.push(server.call("confirm"));
    await eventually(() => replies.length === calls.length);
  }
  const texts = [];
  for (const [index, reply] of replies.entries()) {
    reply({ action: "decline" });
    texts.push((await calls[index]).content[0].text);
  }
  assert.match(texts.shift(), /no longer waiting/);
  assert.deepEqual(new Set(texts), new Set(["decline"]));
});

test("a question that was not granted is an error at the author's line", async () => {
  assert.match(await server.error("ungranted"), /elicit\(\) was denied.*\n.*mute.js:1/);
});

for (const how of ["sleep", "spin"]) {
  test(`a cancelled call ends at its next await, and the state stays: ${how}`, async () => {
    const controller = new AbortController();
    await assert.rejects(
      server.call("endless", { how }, { signal: controller.signal, onprogress: () => controller.abort() }),
    );
    assert.deepEqual(await server.json("drain"), ["aborted"]);
  });
}

test("a timer that outlives its call fires before a later one", async () => {
  await server.call("remind");
  await eventually(async () => (await server.json("drain")).includes("reminded"));
});

test("an integer in an answer that a number cannot hold is not rounded", async () => {
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { id: 2 ** 60 } }));
  assert.equal((await server.call("kindOfAnswer")).content[0].text, "bigint");
});

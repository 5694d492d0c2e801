import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { after, test } from "node:test";
import { eventually, sandbox } from "./harness.js";

const waiting = [];
const closed = new Set();

async function respond(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://any");
  const body = await buffer(request);
  if (pathname === "/redirect") {
    response.writeHead(Number(searchParams.get("status")), { location: searchParams.get("to") ?? request.url }).end();
  } else if (pathname === "/pair") {
    if (waiting.push(response) === 2) for (const each of waiting.splice(0)) each.end("met");
  } else if (pathname === "/mirror") {
    response
      .writeHead(404, { "content-type": request.headers["content-type"] ?? "", "set-cookie": ["a=1", "b=2"] })
      .end(body);
  } else if (pathname === "/drip") {
    response.on("close", () => closed.add(request.url)).write("first");
  } else if (pathname === "/cut") {
    response.writeHead(200, { "content-length": 99 }).write("short", () => response.destroy());
  } else if (pathname !== "/silent") {
    response.end(
      JSON.stringify({ method: request.method, url: request.url, headers: request.headers, body: String(body) }),
    );
  }
}

async function listen() {
  const server = createServer(respond).listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const [here, there, ungranted] = [await listen(), await listen(), await listen()];
const run = await sandbox(`hosts = ${JSON.stringify([here, there])}`);
const echo = (url, init) => run(async (url, init) => (await fetch(url, init)).json(), url, init ?? {});
const failure = (url, init) =>
  run(
    (url, init) =>
      fetch(url, init)
        .then((response) => response.text())
        .catch(String),
    url,
    init ?? {},
  );

test("a request arrives as it was made", async () => {
  const headers = { "X-Mine": "é", "Accept-Encoding": "gzip", Connection: "close" };
  const seen = await echo(`${here}/a b?c=é#d`, { method: "put", headers, body: "é" });
  assert.deepEqual([seen.method, seen.url, seen.body], ["PUT", "/a%20b?c=%C3%A9", "é"]);
  assert.deepEqual([seen.headers["x-mine"], seen.headers["content-length"]], ["é", "2"]);
  assert.equal(seen.headers["accept-encoding"], undefined);
});

test("a response has its status, headers and a body that is read once", async () => {
  const seen = await run(async (url) => {
    const body = new Uint8Array(3_000_000).fill(7);
    const response = await fetch(new Request(url, { method: "POST", body }));
    const [copy, bytes] = await Promise.all([response.clone().blob(), response.bytes()]);
    const again = await response.text().catch(String);
    return [response.ok, response.statusText, response.headers.getSetCookie(), copy.size, bytes.at(-1), again];
  }, `${here}/mirror`);
  assert.deepEqual(seen, [
    false,
    "Not Found",
    ["a=1", "b=2"],
    3_000_000,
    7,
    "TypeError: the body has already been read",
  ]);
});

test("forms are encoded so that Node.js reads them back", async () => {
  const bodies = await run(async (url) => {
    const form = new FormData();
    form.append("a", "é");
    form.append("file", new Blob(["text"], { type: "text/csv" }), "a.csv");
    const responses = await Promise.all(
      [form, new URLSearchParams({ a: "é" })].map((body) => fetch(url, { method: "POST", body })),
    );
    return Promise.all(responses.map(async (response) => [await response.text(), [...response.headers]]));
  }, `${here}/mirror`);
  const [multipart, plain] = await Promise.all(
    bodies.map(([body, headers]) => new Response(body, { headers }).formData()),
  );
  assert.deepEqual([multipart.get("a"), plain.get("a")], ["é", "é"]);
  assert.deepEqual([multipart.get("file").name, await multipart.get("file").text()], ["a.csv", "text"]);
});

test("redirects are followed, and credentials stay with their origin", async () => {
  const init = { method: "POST", body: "b", headers: { authorization: "key" } };
  const summary = ({ method, body, headers }) => [method, body, headers.authorization];
  assert.deepEqual(summary(await echo(`${here}/redirect?status=302&to=/`, init)), ["GET", "", "key"]);
  assert.deepEqual(summary(await echo(`${here}/redirect?status=307&to=${there}`, init)), ["POST", "b", undefined]);
  assert.equal(
    await run(async (url) => (await fetch(url, { redirect: "manual" })).status, `${here}/redirect?status=301`),
    301,
  );
  assert.match(await failure(`${here}/redirect?status=301`), /more than 20 redirects/);
});

test("a failure names the origin and the reason", async () => {
  const denied = `TypeError: fetch ${ungranted} failed: denied: the host is not granted to this plugin, or the call has reached a limit`;
  assert.equal(await failure(`${ungranted}/?key=secret`), denied);
  assert.equal(await failure(`${here}/redirect?status=302&to=${ungranted}`), denied);
  assert.match(await failure(`${here}/cut`), /^TypeError: fetch .* failed/);
  assert.match(await failure("file:///app/sandbox.js"), /only http and https/);
  assert.match(await failure("/relative"), /Invalid URL/);
});

test("requests overlap", async () => {
  const both = (url) => Promise.all([url, url].map(async (url) => (await fetch(url)).text()));
  assert.deepEqual(await run(both, `${here}/pair`), ["met", "met"]);
});

test("a signal aborts the wait for a response, and a body that is streaming", async () => {
  const seen = await run(async (origin) => {
    const timedOut = await fetch(`${origin}/silent`, { signal: AbortSignal.timeout(20) }).catch((error) => error.name);
    const controller = new AbortController();
    const reader = (await fetch(`${origin}/drip`, controller)).body.getReader();
    const first = new TextDecoder().decode((await reader.read()).value);
    setTimeout(() => controller.abort(), 5);
    return [timedOut, first, await reader.read().catch((error) => error.name)];
  }, here);
  assert.deepEqual(seen, ["TimeoutError", "first", "AbortError"]);
});

test("a body that is never read is closed by the next call", async () => {
  assert.equal(await run(async (url) => (await fetch(url)).ok, `${here}/drip?unread`), true);
  await run(() => {});
  await eventually(() => closed.has("/drip?unread"));
});

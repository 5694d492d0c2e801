// `Request` and `Response`.

import { concat, isBinary, toBytes } from "../bytes.js";
import { TextDecoder } from "./encoding.js";
import { AbortSignal } from "./events.js";
import { Blob, BYTES, FormData, toMultipart } from "./forms.js";
import { Headers } from "./headers.js";
import { ReadableStream } from "./streams.js";
import { URL, URLSearchParams } from "./url.js";

/** The key of the method that gives a copy of a body and leaves it readable. */
const FORK = Symbol("fork");

const STANDARD_METHODS = ["DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"];

class Message {
  /** @type {ReadableStream | null} */
  #body = null;

  /**
   * @param {unknown} body
   * @param {unknown} headers
   */
  constructor(body, headers) {
    this.headers = new Headers(headers);
    if (body instanceof ReadableStream) {
      this.#body = body;
    } else if (body !== undefined && body !== null) {
      const [bytes, type] = encode(body);
      this.#body = ReadableStream.from([bytes]);
      if (type && !this.headers.has("content-type")) this.headers.set("content-type", type);
    }
  }

  get body() {
    return this.#body;
  }

  get bodyUsed() {
    return this.#body?.locked ?? false;
  }

  async bytes() {
    this.#checkUnread();
    return concat((await Array.fromAsync(this.#body ?? [])).map(toBytes));
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return new TextDecoder().decode(await this.bytes());
  }

  async json() {
    // Made now, while the stack shows the author's line.
    const error = new SyntaxError();
    const text = await this.text();
    try {
      return JSON.parse(text);
    } catch (cause) {
      error.message = `the body is not JSON (${/** @type {Error} */ (cause).message}); it starts with ${JSON.stringify(text.slice(0, 40))}`;
      throw error;
    }
  }

  async blob() {
    return new Blob([await this.bytes()], { type: this.headers.get("content-type") ?? "" });
  }

  get [Symbol.toStringTag]() {
    return this.constructor.name;
  }

  [FORK]() {
    this.#checkUnread();
    const [kept, copy] = this.#body?.tee() ?? [null, null];
    this.#body = kept;
    return copy;
  }

  #checkUnread() {
    if (this.bodyUsed) throw new TypeError("the body has already been read");
  }
}

export class Request extends Message {
  /**
   * @param {unknown} input A URL, or a request to start from.
   * @param {{ method?: string, headers?: unknown, body?: unknown, redirect?: string, signal?: AbortSignal | null }} [init]
   */
  constructor(input, init) {
    const base = input instanceof Request ? input : undefined;
    super(init?.body ?? base?.body, init?.headers ?? base?.headers);
    const method = String(init?.method ?? base?.method ?? "GET");
    /** @type {string} */
    this.method = STANDARD_METHODS.includes(method.toUpperCase()) ? method.toUpperCase() : method;
    /** @type {string} */
    this.url = base?.url ?? String(new URL(input));
    /** @type {string} */
    this.redirect = init?.redirect ?? base?.redirect ?? "follow";
    /** @type {AbortSignal} */
    this.signal = init?.signal ?? base?.signal ?? new AbortSignal();
    if (this.body && ["GET", "HEAD"].includes(this.method))
      throw new TypeError(`a ${this.method} request cannot have a body`);
  }

  clone() {
    return new Request(this, { body: this[FORK]() });
  }
}

export class Response extends Message {
  url = "";
  redirected = false;
  type = "default";

  /**
   * @param {unknown} [body]
   * @param {{ status?: number, statusText?: string, headers?: unknown }} [init]
   */
  constructor(body, { status = 200, statusText = "", headers } = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
  }

  /** @type {(value: unknown, init?: ConstructorParameters<typeof Response>[1]) => Response} */
  static json(value, init) {
    return new Response(new Blob([JSON.stringify(value)], { type: "application/json" }), init);
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  clone() {
    return Object.assign(new Response(this[FORK](), this), { url: this.url, redirected: this.redirected });
  }
}

/**
 * A body's bytes, and the content type that it implies.
 * @param {unknown} body
 * @returns {[Uint8Array, string?]}
 */
function encode(body) {
  if (body instanceof FormData) return encode(toMultipart(body));
  if (body instanceof Blob) return [body[BYTES], body.type];
  if (isBinary(body)) return [toBytes(body).slice()];
  const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
  return [toBytes(String(body)), `${type};charset=UTF-8`];
}

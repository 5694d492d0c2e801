// The module "toolcell": content other than text, and talking to the client during a call.

import { toBytes } from "./bytes.js";
import { active, owner } from "./kernel/loop.js";
import { Content, Finished, toBlock, toJson } from "./kernel/results.js";
import native from "./native.js";
import { AbortController } from "./web/events.js";

/** @import { Question } from "./native.js" */
/** @typedef {ArrayBuffer | ArrayBufferView | string} Binary Bytes, or base64 text. */
/** @typedef {"user" | "model" | "roots"} Asked */

const LEVELS = /** @type {const} */ (["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]);

/** In the order of their bits. */
const ASKED = ["user", "model", "roots"];

let questionCount = 0;

/**
 * A picture.
 * @param {Binary} data
 * @param {string} [mimeType]
 */
export function image(data, mimeType = "image/png") {
  return fromMcp({ type: "image", data, mimeType });
}

/**
 * A sound.
 * @param {Binary} data
 * @param {string} [mimeType]
 */
export function audio(data, mimeType = "audio/wav") {
  return fromMcp({ type: "audio", data, mimeType });
}

/**
 * A document, sent whole.
 * @param {string} uri
 * @param {Binary} body Bytes, or the text itself.
 * @param {string} [mimeType]
 */
export function resource(uri, body, mimeType) {
  return fromMcp({ type: "resource", resource: { uri, mimeType, [typeof body === "string" ? "text" : "blob"]: body } });
}

/**
 * A link to a document that the client may read.
 * @param {string} uri
 * @param {{ name?: string, title?: string, description?: string, mimeType?: string, size?: number }} [details]
 */
export function link(uri, details) {
  return fromMcp({ type: "resource_link", uri, name: uri, ...details });
}

/**
 * A result in MCP's own form.
 * @param {{ content?: unknown[], structuredContent?: object, isError?: boolean, _meta?: object }} parts
 */
export function result({ content, structuredContent, isError = false, _meta }) {
  const structured = structuredContent && toJson(structuredContent);
  const blocks = [content ?? structured ?? []]
    .flat()
    .map((/** @type {any} */ item) => toBlock(item?.type ? fromMcp(item) : item));
  return new Finished({ content: blocks, structured, isError: Boolean(isError), meta: _meta && toJson(_meta) });
}

/**
 * Tells the client how far the call has come.
 * @param {number} done
 * @param {number} [total]
 * @param {string} [message]
 */
export function progress(done, total, message) {
  if (caller() === active) native.progress(done, total, message?.toWellFormed());
}

/**
 * Sends a value to the client's log.
 * @param {(typeof LEVELS)[number]} level
 * @param {unknown} data
 */
export function log(level, data) {
  if (!LEVELS.includes(level)) throw new TypeError(`log takes a level first, one of ${LEVELS.join(", ")}`);
  native.log(LEVELS.indexOf(level), toJson(data ?? null));
}

/**
 * A signal that aborts when the client gives up on this call.
 * @returns {AbortSignal}
 */
export function cancellation() {
  const task = caller();
  task.controller ??= new AbortController();
  return /** @type {AbortSignal} */ (task.controller.signal);
}

/**
 * Whether the plugin has been granted this kind of question, and the client can answer it.
 * @param {Asked} whom
 */
export function canAsk(whom) {
  if (!ASKED.includes(whom)) throw new TypeError(`canAsk takes one of ${ASKED.join(", ")}`);
  return (caller().canAsk & (1 << ASKED.indexOf(whom))) !== 0;
}

/**
 * Asks the user to fill in a form, or with no schema just to agree.
 * @param {string} message
 * @param {object} [schema] A JSON Schema of a flat object.
 * @returns {Promise<{ action: "accept" | "decline" | "cancel", content?: Record<string, any> }>}
 */
export function elicit(message, schema) {
  return ask("user", "elicit", { message, requestedSchema: { type: "object", properties: {}, ...schema } });
}

/**
 * Asks the client's model.
 * @param {string | object} request A prompt, or the params of `sampling/createMessage`.
 * @returns {Promise<{ role: string, model: string, content: { type: string, text?: string } }>}
 */
export function sample(request) {
  const params =
    typeof request === "string" ? { messages: [{ role: "user", content: { type: "text", text: request } }] } : request;
  return ask("model", "sample", { maxTokens: 1024, ...params });
}

/**
 * Asks which folders the client works in.
 * @returns {Promise<{ uri: string, name?: string }[]>}
 */
export async function roots() {
  return (await ask("roots", "roots", {})).roots;
}

/** The call that the running code works for. What an ended call left behind works for the active one. */
function caller() {
  return owner.settled ? active : owner;
}

/**
 * @param {Asked} whom
 * @param {Question["kind"]} kind
 * @param {object} params
 * @returns {Promise<any>}
 */
function ask(whom, kind, params) {
  return new Promise((resolve) => {
    if (!canAsk(whom)) {
      throw new Error(
        `${kind}() was denied: this plugin has not been granted ask = ["${whom}"], or the client cannot answer`,
      );
    }
    caller().questions.push({ key: `${kind}_${++questionCount}`, kind, params: toJson(params), resolve });
  });
}

/** @param {Record<string, any>} block A block as MCP writes it, but binary data need not be base64. */
function fromMcp(block) {
  const { type, annotations, _meta, title, size, icons } = block;
  const fields = { ...block, ...block.resource };
  const binary = fields.data ?? fields.blob;
  /** @type {Record<string, string[]>} */
  const required = {
    text: ["text"],
    image: ["mimeType"],
    audio: ["mimeType"],
    resource_link: ["uri", "name"],
    resource: ["uri"],
  };
  if (!Object.hasOwn(required, type))
    throw new TypeError(`content of type ${type} is not one of ${Object.keys(required).join(", ")}`);
  const missing = required[type].find((key) => typeof fields[key] !== "string");
  if (missing) throw new TypeError(`content of type ${type} needs a string as its ${missing}`);

  const hasBytes = type === "image" || type === "audio" || (type === "resource" && fields.text === undefined);
  return new Content({
    ...fields,
    text: fields.text?.toWellFormed(),
    data: hasBytes ? decoded(binary) : undefined,
    extra: (annotations ?? _meta) && toJson({ annotations, _meta }),
    linkExtra: toJson({ title, size, icons }),
  });
}

/** @param {Binary} data */
function decoded(data) {
  try {
    return typeof data === "string" ? Uint8Array.fromBase64(data) : toBytes(data).slice();
  } catch {
    throw new TypeError("binary content must be bytes or base64 text; encode other text with TextEncoder");
  }
}

// The event loop. It turns only while the host waits for a task: the top level, or one call.

import native from "../native.js";
import { keepLongIntegers } from "./arguments.js";
import { explain } from "./errors.js";

/** @import { Question } from "../native.js" */

/** The longest wait between two looks at whether the call was cancelled. */
const POLL_MILLIS = 25;

export class Task {
  /** @param {number} [canAsk] */
  constructor(canAsk = 0) {
    this.canAsk = canAsk;
    this.settled = false;
    this.failed = false;
    /** @type {any} What it returned or threw. */
    this.value = undefined;
    /** @type {(Question & { resolve(answer: unknown): void })[]} */
    this.questions = [];
    /** @type {{ abort(): void, signal: unknown } | undefined} */
    this.controller = undefined;
  }

  /**
   * @param {boolean} failed
   * @param {unknown} value
   */
  settle(failed, value) {
    if (this.settled) return;
    this.settled = true;
    this.failed = failed;
    this.value = value;
  }

  /** @param {Map<string, string>} answers Questions without an answer stay, and are asked again. */
  answer(answers) {
    this.questions = this.questions.filter(({ key, resolve }) => {
      const answer = answers.get(key);
      if (answer !== undefined) resolve(JSON.parse(answer, keepLongIntegers));
      return answer === undefined;
    });
  }
}

/** @typedef {{ owner: Task, resume(): void }} Wait */

/** @type {Map<number, Wait & { due: number }>} */
export const timers = new Map();

/** @type {Map<number, Wait>} The requests that someone awaits. */
export const requests = new Map();

/** @type {Map<Promise<unknown>, unknown>} */
const unhandled = new Map();

/** The task that the host is waiting for. */
export let active = new Task();

/** The task whose code is running: the active one, or one that left a timer or a request behind. */
export let owner = active;

/**
 * Starts or continues a task, and runs it until it settles or has questions.
 * @param {Task} task
 * @param {(() => any) | undefined} start
 * @param {boolean} cancellable
 */
export function run(task, start, cancellable) {
  active = owner = task;
  if (start) begin(task, start);
  let running = runJobs(cancellable);
  while (running && !task.settled && task.questions.length === 0) {
    if (timers.size === 0 && requests.size === 0) {
      task.settle(true, "the script awaits a promise that nothing is left to settle");
    } else {
      running = wait(cancellable) && turn(cancellable);
    }
  }
  if (!running) abandon(task);
  if (unhandled.size > 0) reportRejections();
}

/** Fires the timers that came due since the last call, so that the next one sees what they did. */
export function catchUp() {
  if (timers.size > 0 || requests.size > 0) turn(true);
}

/**
 * Leaves a task at the `await` where it stands.
 * @param {Task} task
 */
export function abandon(task) {
  task.settle(true, "the call was cancelled");
  if (task.controller) {
    // Code that has asked for the signal gets one batch of jobs to clean up in.
    owner = task;
    task.controller.abort();
    if (attempt(native.runJobs) !== false) discardJobs();
  }
  for (const [id, timer] of timers) if (timer.owner === task) timers.delete(id);
  for (const [id, request] of requests) {
    if (request.owner !== task) continue;
    requests.delete(id);
    native.dropRequest(id);
  }
}

/**
 * @param {Promise<unknown>} promise
 * @param {unknown} reason
 * @param {boolean} handled
 */
export function trackRejection(promise, reason, handled) {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

/**
 * Runs a callback that no caller can catch an error from. The error fails the callback's own task.
 * @template T
 * @param {() => T} callback
 */
export function attempt(callback) {
  try {
    return callback();
  } catch (error) {
    if (owner.settled) native.print(`Uncaught ${explain(error)}\n`, true);
    owner.settle(true, error);
  }
}

/**
 * @param {Task} task
 * @param {() => any} start
 */
function begin(task, start) {
  try {
    const value = start();
    if (typeof value?.then !== "function") return task.settle(false, value);
    value.then(
      (/** @type {unknown} */ result) => task.settle(false, result),
      (/** @type {unknown} */ error) => task.settle(true, error),
    );
  } catch (error) {
    task.settle(true, error);
  }
}

// The next three return whether to go on, which is so unless the call was cancelled.

/** @param {boolean} cancellable */
function runJobs(cancellable) {
  while (attempt(native.runJobs) !== false) {
    if (cancellable && native.cancelled()) {
      discardJobs();
      return false;
    }
  }
  return true;
}

/** @param {boolean} cancellable */
function wait(cancellable) {
  const now = performance.now();
  let until = now + POLL_MILLIS;
  for (const { due } of timers.values()) until = Math.min(until, due);
  if (until > now) native.waitForRequests([...requests.keys()], until - now);
  return !(cancellable && native.cancelled());
}

/** @param {boolean} cancellable */
function turn(cancellable) {
  const now = performance.now();
  const due = [...timers].filter(([, timer]) => timer.due <= now).sort(([, a], [, b]) => a.due - b.due);
  for (const [id, waiting] of [...due, ...requests]) {
    if (timers.get(id) !== waiting && requests.get(id) !== waiting) continue;
    owner = waiting.owner;
    attempt(waiting.resume);
    if (!runJobs(cancellable)) return false;
  }
  return true;
}

function discardJobs() {
  native.discardJobs();
  unhandled.clear();
}

function reportRejections() {
  for (const reason of unhandled.values()) {
    if (reason !== active.value) native.print(`Unhandled rejection: ${explain(reason)}\n`, true);
  }
  unhandled.clear();
}

// What the host calls. Only `kernel/` is loaded at start: the rest of the library waits for its first use.

import native from "../native.js";
import { explain } from "./errors.js";
import { installGlobals } from "./globals.js";
import { abandon, catchUp, run, Task } from "./loop.js";
import { failure, toResult } from "./results.js";
import { findTools } from "./tools.js";

/** @import { Outcome } from "../native.js" */

export { trackRejection } from "./loop.js";

/** How many calls may wait for answers at once. Beyond that, the oldest is given up. */
const MAX_PARKED = 64;

/** @type {ReturnType<typeof findTools>} */
let tools = new Map();

/** @type {Map<string, Task>} */
const parked = new Map();

/** @param {string} entry */
export function load(entry) {
  installGlobals(entry);
  const task = new Task();
  run(task, () => import(entry), false);
  try {
    if (task.failed) throw task.value;
    tools = findTools(entry, task.value);
  } catch (error) {
    throw explain(error, entry);
  }
}

export function listTools() {
  return Array.from(tools.values(), (tool) => tool.definition);
}

/**
 * @param {string} name
 * @param {boolean} mayRound The arguments may hold an integer that a number cannot.
 * @param {string} json
 * @param {number} canAsk One bit for each kind of question.
 * @returns {Outcome}
 */
export function callTool(name, mayRound, json, canAsk) {
  const tool = tools.get(name);
  if (!tool) return failure(`there is no tool named ${name}`);
  catchUp();
  const task = new Task(canAsk);
  run(task, () => tool.call(json, mayRound), true);
  return conclude(task);
}

/** @param {string} name */
export function facade(name) {
  return native.importNow("toolcell:/commonjs.js").facade(name);
}

/**
 * @param {string} state
 * @param {[string, string][]} answers
 * @param {number} canAsk
 */
export function resume(state, answers, canAsk) {
  const task = parked.get(state);
  if (!task) return failure("the call that asked this question is no longer waiting; call the tool again");
  parked.delete(state);
  task.canAsk = canAsk;
  task.answer(new Map(answers));
  run(task, undefined, true);
  return conclude(task);
}

/**
 * @param {Task} task
 * @returns {Outcome}
 */
function conclude(task) {
  if (!task.settled) return { questions: task.questions, state: park(task) };
  if (task.failed) return failure(explain(task.value));
  try {
    return toResult(task.value);
  } catch (error) {
    return failure(`the tool's result cannot be sent: ${explain(error)}`);
  }
}

/** @param {Task} task */
function park(task) {
  // Random, so that an instance that replaces this one never takes the state for its own.
  const state = native.randomBytes(16).join(".");
  parked.set(state, task);
  if (parked.size > MAX_PARKED) {
    const [[oldestState, oldest]] = parked;
    parked.delete(oldestState);
    abandon(oldest);
  }
  return state;
}

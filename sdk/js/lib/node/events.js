// `EventEmitter`.

/** @typedef {string | symbol} Name */

/** @type {WeakMap<object, Map<Name, { listener: Function, once: boolean }[]>>} */
const registrations = new WeakMap();

/** @param {object} emitter Kept outside it, since older packages inherit without calling the constructor. */
function eventsOf(emitter) {
  return registrations.getOrInsertComputed(emitter, () => new Map());
}

/** @type {(emitter: object, name: Name) => { listener: Function, once: boolean }[]} */
const registered = (emitter, name) => eventsOf(emitter).get(name) ?? [];

/** @type {(once: boolean, first: boolean) => (this: object, name: Name, listener: Function) => object} */
const adder = (once, first) =>
  function (name, listener) {
    const list = registered(this, name);
    eventsOf(this).set(name, list.toSpliced(first ? 0 : list.length, 0, { listener, once }));
    return this;
  };

/** @type {(this: object, name: Name, listener: Function) => object} */
function off(name, listener) {
  const list = registered(this, name);
  const last = list.findLast((it) => it.listener === listener);
  eventsOf(this).set(
    name,
    list.filter((it) => it !== last),
  );
  return this;
}

/** A function rather than a class, so that `EventEmitter.call(this)` works. */
export const EventEmitter = /** @type {new () => Record<string, any>} */ (
  /** @type {unknown} */ (function EventEmitter() {})
);

Object.assign(EventEmitter.prototype, {
  on: adder(false, false),
  addListener: adder(false, false),
  once: adder(true, false),
  prependListener: adder(false, true),
  prependOnceListener: adder(true, true),
  off,
  removeListener: off,

  /** @param {Name} [name] */
  removeAllListeners(name) {
    if (name === undefined) eventsOf(this).clear();
    else eventsOf(this).delete(name);
    return this;
  },

  /** @type {(name: Name, ...args: unknown[]) => boolean} */
  emit(name, ...args) {
    const list = registered(this, name);
    if (name === "error" && list.length === 0) throw args[0];
    for (const { listener, once } of list) {
      if (once) off.call(this, name, listener);
      listener.apply(this, args);
    }
    return list.length > 0;
  },

  /** @param {Name} name */
  listeners(name) {
    return registered(this, name).map((it) => it.listener);
  },

  /** @param {Name} name */
  listenerCount(name) {
    return registered(this, name).length;
  },

  eventNames() {
    return [...eventsOf(this).keys()].filter((name) => registered(this, name).length > 0);
  },

  /** There is no limit to raise. */
  setMaxListeners() {
    return this;
  },
});

/** @type {(emitter: Record<string, any>, name: Name) => Promise<unknown[]>} */
export const once = (emitter, name) =>
  new Promise((resolve) => emitter.once(name, (/** @type {unknown[]} */ ...args) => resolve(args)));

export default EventEmitter;

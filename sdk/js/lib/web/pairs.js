// What `URLSearchParams`, `FormData` and `Headers` share: an ordered list of names and values.

/** Keys for what a subclass may use and change, and a script may not. */
export const ENTRIES = Symbol("entries");
export const NAME = Symbol("name");
export const VALUE = Symbol("value");
export const CHANGE = Symbol("change");

export class Pairs {
  /** @type {[string, any][]} */
  #entries = [];

  /** @param {any} [init] Pairs, or an object. */
  constructor(init) {
    for (const pair of init?.[Symbol.iterator] ? init : Object.entries(init ?? {})) {
      if (typeof pair === "string" || pair.length !== 2) throw new TypeError("each entry must be a name and a value");
      this.#entries.push([this[NAME](pair[0]), this[VALUE](pair[1])]);
    }
  }

  get [ENTRIES]() {
    return this.#entries;
  }

  /** @param {[string, any][]} entries */
  [CHANGE](entries) {
    this.#entries = entries;
  }

  /** @param {unknown} name */
  [NAME](name) {
    return String(name).toWellFormed();
  }

  /**
   * @param {unknown} value
   * @param {string} [_filename]
   * @returns {any}
   */
  [VALUE](value, _filename) {
    return String(value).toWellFormed();
  }

  /** @type {(name: string, value: unknown, filename?: string) => void} */
  append(name, value, filename) {
    this.#entries.push([this[NAME](name), this[VALUE](value, filename)]);
    this[CHANGE](this.#entries);
  }

  /** @type {(name: string, value: unknown, filename?: string) => void} */
  set(name, value, filename) {
    const first = this.#entries.findIndex(this.#matcher(name));
    if (first < 0) return this.append(name, value, filename);
    const others = this.#without(name);
    this[CHANGE](others.toSpliced(first, 0, [this[NAME](name), this[VALUE](value, filename)]));
  }

  /** @type {(name: string, value?: unknown) => void} */
  delete(name, value) {
    this[CHANGE](this.#without(name, value));
  }

  /** @type {(name: string, value?: unknown) => boolean} */
  has(name, value) {
    return this.#entries.some(this.#matcher(name, value));
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#entries.filter(this.#matcher(name)).map(([, value]) => value);
  }

  /** @returns {IteratorObject<[string, any]>} */
  entries() {
    return this.#entries.values().map(([name, value]) => [name, value]);
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @type {(callback: Function, self?: unknown) => void} */
  forEach(callback, self) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return this.constructor.name;
  }

  /**
   * @param {string} name
   * @param {unknown} [value]
   * @returns {(entry: [string, any]) => boolean}
   */
  #matcher(name, value) {
    const wanted = this[NAME](name);
    return (entry) => entry[0] === wanted && (value === undefined || entry[1] === String(value));
  }

  /**
   * @param {string} name
   * @param {unknown} [value]
   */
  #without(name, value) {
    const matches = this.#matcher(name, value);
    return this.#entries.filter((entry) => !matches(entry));
  }
}

/** @type {(a: [string, any], b: [string, any]) => number} */
export const byName = ([a], [b]) => Number(a > b) - Number(a < b);

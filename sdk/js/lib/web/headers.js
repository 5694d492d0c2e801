// `Headers`: names ignore case, and the values of one name are read as one.

import { byName, ENTRIES, NAME, Pairs, VALUE } from "./pairs.js";

export class Headers extends Pairs {
  /** @param {unknown} name */
  [NAME](name) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(String(name))) throw new TypeError(`"${name}" is not a valid header name`);
    return String(name).toLowerCase();
  }

  /** @param {unknown} value */
  [VALUE](value) {
    const text = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
    // The value stays out of the message: it is often a credential.
    if (/[\0\n\r\u0100-\uffff]/.test(text)) throw new TypeError("a header value must be one line of Latin-1 text");
    return text;
  }

  /** @param {string} name */
  get(name) {
    return this.has(name) ? this.getAll(name).join(", ") : null;
  }

  getSetCookie() {
    return this.getAll("set-cookie");
  }

  /** @returns {IteratorObject<[string, any]>} */
  entries() {
    const sorted = this[ENTRIES].toSorted(byName);
    return sorted
      .filter(([name], index) => name === "set-cookie" || name !== sorted[index - 1]?.[0])
      .values()
      .map(([name, value]) => [name, name === "set-cookie" ? value : this.get(name)]);
  }
}

// Values as text for people, close to how Node.js prints them.

/** Longer lists are cut short, and say so. */
const MAX_ITEMS = 100;

/**
 * @param {unknown} value
 * @param {{ depth?: number | null }} [options]
 */
export function inspect(value, options) {
  return show(value, options?.depth === null ? Number.POSITIVE_INFINITY : (options?.depth ?? 2), []);
}

/** @param {...unknown} values The first may hold placeholders such as `%s`. */
export function format(...values) {
  /** @param {unknown} value */
  const plain = (value) => (typeof value === "string" ? value : inspect(value));
  /** @type {Record<string, (value: any) => unknown>} */
  const placeholders = {
    s: plain,
    d: Number,
    i: Number.parseInt,
    f: Number.parseFloat,
    j: JSON.stringify,
    o: inspect,
    O: inspect,
    c: () => "",
  };
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(plain).join(" ");
  const filled = first.replace(/%([%sdifjoOc])/g, (whole, letter) => {
    if (letter === "%") return "%";
    return rest.length > 0 ? String(placeholders[letter](rest.shift())) : whole;
  });
  return [filled, ...rest].map(plain).join(" ");
}

/**
 * @param {any} value
 * @param {number} depth How many more levels to open.
 * @param {object[]} parents
 * @returns {string}
 */
function show(value, depth, parents) {
  if (typeof value === "string") return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"')}'`;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return value.name ? `[Function: ${value.name}]` : "[Function (anonymous)]";
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (parents.includes(value)) return "[Circular]";
  if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trimEnd();
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp || value[Symbol.toStringTag] === "URL") return String(value);

  const className = value.constructor?.name ?? "Object";
  if (depth < 0) return `[${className}]`;
  /** @param {unknown} item */
  const inner = (item) => show(item, depth - 1, [...parents, value]);
  const label = className === "Object" || className === "Array" ? "" : `${className} `;
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value))
    return label + list("[]", /** @type {any} */ (value), inner);
  if (value instanceof Set) return label + list("{}", value, inner);
  // An iterator has no `entries`, which is as well: reading it would use it up.
  if (value[Symbol.iterator] && value.entries) {
    return label + list("{}", value.entries(), ([key, item]) => `${inner(key)} => ${inner(item)}`);
  }
  const property = (/** @type {string} */ key) =>
    `${/^[A-Za-z_$][\w$]*$/.test(key) ? key : inner(key)}: ${inner(value[key])}`;
  return label + list("{}", Object.keys(value), property);
}

/**
 * @param {string} brackets
 * @param {Iterable<any>} items
 * @param {(item: any) => string} showItem
 */
function list(brackets, items, showItem) {
  const all = Array.from(items);
  const shown = all.slice(0, MAX_ITEMS).map((item) => showItem(item));
  if (all.length > MAX_ITEMS) shown.push(`... ${all.length - MAX_ITEMS} more items`);
  return all.length === 0 ? brackets : `${brackets[0]} ${shown.join(", ")} ${brackets[1]}`;
}

// `structuredClone`.

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, Error];
const UNCLONEABLE = [Function, Symbol, Promise, WeakMap, WeakSet, WeakRef];

/**
 * @template T
 * @param {T} value
 * @returns {T}
 */
export function structuredClone(value) {
  return clone(value, new Map());
}

/**
 * @param {any} value
 * @param {Map<object, unknown>} copies Keeps shared and circular references so.
 * @returns {any}
 */
function clone(value, copies) {
  if (Object(value) !== value && typeof value !== "symbol") return value;
  if (copies.has(value)) return copies.get(value);
  const refused = UNCLONEABLE.find((kind) => Object(value) instanceof kind);
  if (refused) throw new DOMException(`a ${refused.name} cannot be cloned`, "DataCloneError");

  /** @param {unknown} item */
  const inner = (item) => clone(item, copies);
  const whole = cloneLeaf(value, inner);
  const copy = whole ?? emptyLike(value);
  copies.set(value, copy);
  if (whole) return whole;
  if (value instanceof Map) for (const [key, item] of value) copy.set(inner(key), inner(item));
  else if (value instanceof Set) for (const item of value) copy.add(inner(item));
  else {
    for (const key of value instanceof Error ? Object.getOwnPropertyNames(value) : Object.keys(value)) {
      const enumerable = Object.prototype.propertyIsEnumerable.call(value, key);
      Object.defineProperty(copy, key, { value: inner(value[key]), writable: true, enumerable, configurable: true });
    }
  }
  return copy;
}

/**
 * @param {any} value
 * @param {(item: unknown) => any} inner
 */
function cloneLeaf(value, inner) {
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof DataView) return new DataView(inner(value.buffer), value.byteOffset, value.byteLength);
  if (ArrayBuffer.isView(value)) {
    const { buffer, byteOffset, length, [Symbol.toStringTag]: kind } = /** @type {Uint8Array} */ (value);
    return new globalThis[kind](inner(buffer), byteOffset, length);
  }
  return [Boolean, Number, String, BigInt].some((kind) => value instanceof kind) ? Object(value.valueOf()) : undefined;
}

/**
 * @param {any} value
 * @returns {any}
 */
function emptyLike(value) {
  if (Array.isArray(value)) return new Array(value.length);
  const Kind = [Map, Set, ...ERRORS].find((kind) => value instanceof kind);
  return Kind ? Reflect.construct(Kind, []) : {};
}

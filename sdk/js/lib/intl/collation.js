// Alphabetical order, close to Unicode's default: by letters, then by accents, then by case.

import { checkSupported } from "./options.js";

/** @import { Locales, Options } from "./options.js" */

/** In their order, all before digits and letters. */
const PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

/** @type {(text: string) => string} */
const withoutAccents = (text) => text.replace(/\p{Mn}/gu, "");

/** @type {(text: string) => string} Each accent outweighs what would stand in its place. */
const byAccent = (text) => text.toLowerCase().replace(/\P{Mn}/gu, " ");

/** @type {(text: string) => string} */
const byCase = (text) => withoutAccents(text).replace(/./gs, (it) => (it === it.toLowerCase() ? "0" : "1"));

/** @type {(text: string) => string} */
const byLetter = (text) =>
  withoutAccents(text)
    .toLowerCase()
    .replace(/[\t\n\r -/:-@[-`{-~]/g, (it) => String.fromCharCode(PUNCTUATION.indexOf(it)));

/** @type {(text: string) => string} A longer number is a greater one. */
const byValue = (text) =>
  byLetter(text).replace(/0*(\d+)/g, (_, digits) => `0${String.fromCharCode(digits.length)}${digits}`);

/** @type {Record<string, ((text: string) => string)[]>} What decides once the letters are the same. */
const TIE_BREAKERS = { base: [], accent: [byAccent], case: [byCase], variant: [byAccent, byCase] };

/**
 * @param {Locales} [_locales] Most languages agree with the default order, so none is refused.
 * @param {Options} [options]
 * @returns {(a: unknown, b: unknown) => number}
 */
export function comparer(_locales, options) {
  if (options)
    checkSupported(undefined, options, { numeric: "any", sensitivity: Object.keys(TIE_BREAKERS), usage: "any" });
  const keys = [options?.numeric ? byValue : byLetter, ...TIE_BREAKERS[options?.sensitivity ?? "variant"]];
  return (a, b) => {
    const [left, right] = [String(a).normalize("NFD"), String(b).normalize("NFD")];
    for (const key of keys) {
      const [first, second] = [key(left), key(right)];
      if (first !== second) return first < second ? -1 : 1;
    }
    return 0;
  };
}

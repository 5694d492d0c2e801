// There is no locale data, so what would need some is refused rather than answered in English.

/** @typedef {string | string[] | undefined} Locales */
/** @typedef {Record<string, any>} Options */

/**
 * @param {Locales} locales
 * @param {Options} options
 * @param {Record<string, unknown[] | "any">} supported The values that each option may have.
 */
export function checkSupported(locales, options, supported) {
  const [locale = "en"] = [locales].flat();
  if (!/^(en(-US)?|default)$/i.test(locale))
    throw new RangeError(`the locale ${locale} is not available; only en-US is`);
  for (const [name, value] of Object.entries(options)) {
    const values = supported[name] ?? [];
    if (value === undefined || values === "any" || values.includes(value)) continue;
    const choice = values.length > 0 ? `; it can be ${values.join(", ")}` : "";
    throw new RangeError(`the option ${name}: ${value} is not available${choice}`);
  }
}

// Numbers as en-US writes them.

import { checkSupported } from "./options.js";

/** @import { Locales, Options } from "./options.js" */

/** @type {Record<string, string>} Any other currency is written with its code. */
const SYMBOLS = {
  USD: "$",
  EUR: "€",
  GBP: "£",
  JPY: "¥",
  INR: "₹",
  KRW: "₩",
  CNY: "CN¥",
  CAD: "CA$",
  AUD: "A$",
  BRL: "R$",
};
const WITHOUT_CENTS = ["JPY", "KRW"];

/**
 * @param {Locales} [locales]
 * @param {Options} [options]
 * @returns {(value: unknown) => string}
 */
export function numberFormatter(locales, options = {}) {
  checkSupported(locales, options, {
    style: ["decimal", "percent", "currency"],
    currency: "any",
    useGrouping: "any",
    minimumFractionDigits: "any",
    maximumFractionDigits: "any",
  });
  const isPercent = options.style === "percent";
  const currency = options.style === "currency" && options.currency.toUpperCase();
  const usual = currency && !WITHOUT_CENTS.includes(currency) ? 2 : 0;
  const least = options.minimumFractionDigits ?? Math.min(usual, options.maximumFractionDigits ?? usual);
  const most = options.maximumFractionDigits ?? Math.max(least, currency || isPercent ? usual : 3);
  const prefix = currency ? (SYMBOLS[currency] ?? `${currency}\u00a0`) : "";

  /** @param {string} magnitude */
  function digitsOf(magnitude) {
    if (!/^\d/.test(magnitude)) return magnitude.replace("Infinity", "∞");
    const digits = scaled(magnitude, most + (isPercent ? 2 : 0)).padStart(most + 1, "0");
    const whole = digits.slice(0, digits.length - most);
    const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
    return (
      (options.useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",")) + (fraction && `.${fraction}`)
    );
  }

  return (value) => {
    const text = String(typeof value === "bigint" ? value : Number(value));
    return `${text.startsWith("-") ? "-" : ""}${prefix}${digitsOf(text.replace(/^-/, ""))}${isPercent ? "%" : ""}`;
  };
}

/**
 * A decimal times a power of ten, rounded. Working on its digits takes 1.005 to 1.01, as `toFixed` does not.
 * @param {string} decimal
 * @param {number} power
 */
function scaled(decimal, power) {
  const [mantissa, exponent = 0] = decimal.split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  const shift = power + Number(exponent) - fraction.length;
  const [digits, unit] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
  return String(shift >= 0 ? digits * unit : (digits + unit / 2n) / unit);
}

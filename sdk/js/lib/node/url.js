// URLs, and their conversion to and from paths.

import { URL } from "../web/url.js";
import { resolve } from "./path.js";

export { URL, URLSearchParams } from "../web/url.js";

/** @param {unknown} url */
export function fileURLToPath(url) {
  const { protocol, pathname } = /** @type {any} */ (new URL(url));
  if (protocol !== "file:") throw new TypeError("The URL must be of scheme file");
  return decodeURIComponent(pathname);
}

/** @param {string} path */
export const pathToFileURL = (path) => new URL(`file://${resolve(path).replace(/[%?#\\\n\r\t]/g, encodeURIComponent)}`);

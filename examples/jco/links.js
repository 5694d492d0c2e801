// A component that never heard of toolcell: each function of wit/world.wit becomes a tool.
//
//   jco componentize links.js --wit wit --world-name links --out links.wasm
//   toolcell build links.wasm

export const urls = {
  /** @param {string} text */
  parseUrl(text) {
    let url;
    try {
      url = new URL(text);
    } catch {
      // What is thrown becomes the error of the WIT result, so it must have that type.
      throw `${text} is not a URL.`;
    }
    const port = url.port === "" ? undefined : Number(url.port);
    return { host: url.hostname, port, path: url.pathname, query: [...url.searchParams] };
  },
};

// The little that a sandbox knows of its system.

import process from "./process.js";

export const EOL = "\n";
export const platform = () => process.platform;
export const arch = () => process.arch;
export const homedir = () => process.env.HOME ?? process.cwd();
export const tmpdir = () => process.env.TMPDIR ?? process.cwd();

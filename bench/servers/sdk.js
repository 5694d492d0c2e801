// Serves tools.ts with the TypeScript SDK. Its argument is that file with the types already
// stripped, so that Node's start is not charged for stripping them.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const { add, primes } = await import(process.argv[2]);
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const server = new McpServer({ name: "bench", version: "1" });

server.registerTool(
  "add",
  { description: "Adds two numbers.", inputSchema: { a: z.number(), b: z.number() } },
  ({ a, b }) => text(add(a, b)),
);
server.registerTool("primes", { description: "Counts primes.", inputSchema: { below: z.number() } }, ({ below }) =>
  text(primes(below)),
);
await server.connect(new StdioServerTransport());

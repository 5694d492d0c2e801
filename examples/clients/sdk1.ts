// Lists and calls the demo tools with the TypeScript SDK, version 1 (`npm install @modelcontextprotocol/sdk`).
//
//   node sdk1.ts toolcell serve --demo
//   node sdk1.ts http://127.0.0.1:8000/mcp
//   node sdk1.ts http://127.0.0.1:8000/sse

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { TextContent } from "@modelcontextprotocol/sdk/types.js";
import calls from "./calls.json" with { type: "json" };

const [target = "toolcell", ...args] = process.argv.slice(2);
const Http = target.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
const env = process.env as Record<string, string>;

const client = new Client({ name: "example", version: "1" });
await client.connect(
  target.includes("://") ? new Http(new URL(target)) : new StdioClientTransport({ command: target, args, env }),
);
console.log("server:", client.getServerVersion()?.name);
console.log("tools:", ...(await client.listTools()).tools.map((tool) => tool.name));
for (const call of calls) {
  const { content, isError } = await client.callTool(call);
  console.log(`${call.name}${isError ? " failed" : ""}:`, (content as TextContent[])[0].text);
}
await client.close();

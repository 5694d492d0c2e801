// Lists and calls the demo tools with the TypeScript client, version 2 (`npm install @modelcontextprotocol/client`).
//
//   node client2.ts toolcell serve --demo
//   node client2.ts http://127.0.0.1:8000/mcp
//   node client2.ts http://127.0.0.1:8000/sse

import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import calls from "./calls.json" with { type: "json" };

function transport([target = "toolcell", ...args]: string[]) {
  if (!target.includes("://")) {
    return new StdioClientTransport({ command: target, args, env: process.env as Record<string, string> });
  }
  const url = new URL(target);
  return target.endsWith("/sse") ? new SSEClientTransport(url) : new StreamableHTTPClientTransport(url);
}

// Without this option the client speaks 2025-11-25, which works as well.
const client = new Client({ name: "example", version: "2" }, { versionNegotiation: { mode: "auto" } });
await client.connect(transport(process.argv.slice(2)));
console.log("MCP", client.getNegotiatedProtocolVersion());
const { tools } = await client.listTools();
console.log("tools:", tools.map((tool) => tool.name).join(" "));
for (const call of calls) {
  const result = await client.callTool(call);
  const text = result.content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  console.log(result.isError ? `${call.name} failed:` : `${call.name}:`, ...text);
}
await client.close();

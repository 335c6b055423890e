// Servers made with the official SDKs: mcp_sdk_server.mjs stdio|stateless|sse|json
// Those on HTTP print their URL, and then each request's method and Authorization.
import { createServer } from "node:http";
import { createRequire } from "node:module";
const require = createRequire(process.env.MODULES + "/");
const kind = process.argv[2];
const about = { name: "test", version: "1" };
const say = (text) => ({ content: [{ type: "text", text }] });

function stateless() {
  const { McpServer, inputRequired, fromJsonSchema } = require("@modelcontextprotocol/server");
  const server = new McpServer(about);
  const region = { type: "string", "x-mcp-header": "Region" };
  const inputSchema = fromJsonSchema({ type: "object", properties: { region } });
  const requestedSchema = { type: "object", properties: { ok: { type: "boolean" } } };
  const sure = inputRequired.elicit({ message: "Sure?", requestedSchema });
  server.registerTool("deploy", { inputSchema }, ({ region }, { mcpReq }) =>
    mcpReq.inputResponses ? say(`deployed to ${region}`) : inputRequired({ inputRequests: { sure } }),
  );
  return server;
}

async function statelessHandler() {
  const handler = require("@modelcontextprotocol/server").createMcpHandler(stateless);
  return async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? request : undefined;
    const url = `http://${headers.host}/`;
    const reply = await handler.fetch(new Request(url, { method, headers, body, duplex: "half" }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    response.end(await reply.text());
  };
}

async function sessionHandler() {
  const sdk = (part) => require(`@modelcontextprotocol/sdk/server/${part}.js`);
  const server = new (sdk("mcp").McpServer)(about);
  const transport = new (sdk("streamableHttp").StreamableHTTPServerTransport)({
    sessionIdGenerator: () => "one",
    enableJsonResponse: kind === "json",
  });
  server.registerTool("token", {}, ({ requestInfo }) => say(requestInfo.headers.authorization));
  await server.connect(transport);
  return (request, response) => {
    if (request.method === "GET") setInterval(() => server.sendToolListChanged(), 100);
    transport.handleRequest(request, response);
  };
}

if (kind === "stdio") {
  require("@modelcontextprotocol/server/stdio").serveStdio(stateless);
} else {
  const handle = await (kind === "stateless" ? statelessHandler() : sessionHandler());
  const listener = createServer((request, response) => {
    console.log(request.method, request.headers.authorization);
    handle(request, response);
  });
  listener.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}/`));
}

// Works in a sandbox through an official SDK's client, and prints what it saw.
const { sdk, command, cwd, env, url, token } = JSON.parse(process.argv[2]);
const info = { name: "test", version: "1" };
const capabilities = { elicitation: { form: {} } };

async function load() {
  if (sdk !== "1.x") {
    return {
      ...(await import("@modelcontextprotocol/client")),
      ...(await import("@modelcontextprotocol/client/stdio")),
      elicitation: "elicitation/create",
    };
  }
  const from = (file) => import(`@modelcontextprotocol/sdk/${file}.js`);
  return {
    ...(await from("client/index")),
    ...(await from("client/stdio")),
    ...(await from("client/streamableHttp")),
    elicitation: (await from("types")).ElicitRequestSchema,
  };
}

const { Client, StdioClientTransport, StreamableHTTPClientTransport, elicitation } = await load();
const negotiation = sdk === "2.x stateless" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new Client(info, { capabilities, ...negotiation });
const seen = { errors: [], progress: [] };
client.setRequestHandler(elicitation, ({ params }) => {
  seen.form = params.message;
  return { action: "accept", content: { decision: "allow once" } };
});
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `Bearer ${token}` } },
      })
    : new StdioClientTransport({ command, args: ["mcp", "--sandbox", "box"], cwd, env }),
);
client.onerror = (error) => seen.errors.push(String(error));

function call(name, args, options) {
  const request = { name, arguments: args };
  return sdk === "1.x"
    ? client.callTool(request, undefined, options)
    : client.callTool(request, options);
}

seen.version = client.getNegotiatedProtocolVersion?.() ?? null;
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
seen.shell = await call("shell", { command: "echo hello | tee made" });
seen.missing = await call("read_file", { path: "absent" });
seen.image = await call("read_file", { path: "dot.gif" });

const stop = new AbortController();
const onprogress = ({ progress }) => seen.progress.push(progress) === 2 && stop.abort();
seen.cancelled = await call("shell", { command: "sleep 300" }, { signal: stop.signal, onprogress })
  .then(() => false, () => true);
// The shell takes one call at a time, so this ends only if that one was killed.
seen.after = await call("shell", { command: "true" });
seen.apply = await call("sandbox_apply", {});
await client.close();
console.log(JSON.stringify(seen));

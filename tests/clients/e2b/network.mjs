const ECHO = `
import http.server, json
class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.send_response(201)
        self.send_header("Content-Type", "text/html")
        self.send_header("Set-Cookie", "own=1")
        self.send_header("Set-Cookie", "shared=1; Domain=localhost")
        self.send_header("Service-Worker-Allowed", "/")
        self.end_headers()
        self.wfile.write(json.dumps([self.path, body, dict(self.headers)]).encode())
    do_GET = do_POST
server = http.server.HTTPServer(("127.0.0.1", 8000), Echo)
print("up", flush=True)
server.serve_forever()`;

async function serve(sandbox) {
  await sandbox.files.write("echo.py", ECHO);
  const server = await sandbox.commands.run("python3 echo.py", { background: true });
  await until(() => server.stdout);
}

await test("a port, under a name of its own", async (sandbox) => {
  const Host = sandbox.getHost(8000);
  const token = { "E2B-Traffic-Access-Token": sandbox.trafficAccessToken };
  assert.equal(Host, `8000-${sandbox.sandboxId}.localhost:${new URL(given.url).port}`);
  assert.equal((await request("/", { Host, ...token })).status, 502);
  await serve(sandbox);
  assert.equal((await request("/", { Host })).status, 401);
  const secrets = { ...token, Authorization: `Bearer ${given.key}`, "X-API-Key": given.key };
  const answer = await request("/v1/tools/run?a=%2F", { Host, "X-Own": "1", ...secrets }, "POST", "sent");
  const [path, body, headers] = JSON.parse(answer.text);
  assert.deepEqual([answer.status, path, body, headers["X-Own"]], [201, "/v1/tools/run?a=%2F", "sent", "1"]);
  assert(!answer.text.includes(given.key) && !answer.text.includes(sandbox.trafficAccessToken));
  assert.deepEqual(answer.headers["set-cookie"], ["own=1"]);
  const fromThere = { Origin: `http://${Host}`, "X-API-Key": given.key };
  assert.equal((await request("/v2/sandboxes", fromThere)).status, 403);
  assert.equal((await request("/", { Host: Host.replace("localhost", "example.org"), ...token })).status, 403);
  assert.equal((await request("/", { Host, Upgrade: "websocket", ...token })).status, 501);
  assert.equal((await request("/health", { Host: sandbox.getHost(49983), ...token })).status, 401);
});

await test("a port, under the server's name", async (sandbox) => {
  await serve(sandbox);
  const answer = await request("/", { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "8000",
    "E2B-Traffic-Access-Token": sandbox.trafficAccessToken, Cookie: "server=1" });
  assert.equal(answer.status, 201);
  assert.match(answer.headers["content-security-policy"], /^sandbox;/);
  assert(!answer.headers["set-cookie"] && !answer.headers["service-worker-allowed"]);
  assert(!answer.text.includes("server=1"));
});

await test("public traffic reaches the sandbox's own servers, and nothing else", async () => {
  const allowOut = [`127.0.0.1:${given.outside}`];
  const sandbox = await Sandbox.create({ network: { allowPublicTraffic: true, allowOut } });
  await serve(sandbox);
  const status = async (port, path = "/") => (await request(path, { Host: sandbox.getHost(port) })).status;
  assert.equal(await status(8000), 201);
  assert.equal(await status(given.outside), 403);
  assert.equal(await status(Number(await output(sandbox, "echo ${http_proxy##*:}"))), 403);
  assert.deepEqual([await status(49983, "/health"), await status(49999, "/contexts")], [401, 401]);
  await sandbox.kill();
});

await test("the way out", async (sandbox) => {
  const rule = `127.0.0.1:${given.outside}`;
  const reaches = async (from) => await output(from, `curl -sf http://${rule}/ || true`) === "outside";
  assert.equal(await reaches(sandbox), false);
  await sandbox.updateNetwork({ allowOut: [rule], denyOut: [e2b.ALL_TRAFFIC] });
  assert.deepEqual((await sandbox.getInfo()).network.allowOut, [rule]);
  assert.equal(await reaches(sandbox), true);
  await sandbox.updateNetwork({ allowInternetAccess: false });
  assert.equal(await reaches(sandbox), false);
  await fails(sandbox.updateNetwork({ allowOut: ["not a host"] }), e2b.SandboxError, /^400/);
  const closed = await Sandbox.create({ allowInternetAccess: false });
  assert.equal((await closed.getInfo()).allowInternetAccess, false);
  await fails(closed.updateNetwork({ allowOut: [rule] }), e2b.SandboxError, /^501/);
  await closed.kill();
});

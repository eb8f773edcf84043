// Drives the E2B SDK for drop_ins.py, and prints the seconds that each round took.
import http from "node:http";

const [mode, url, apiKey, count] = process.argv.slice(2);

function frame(flags, message) {
  const text = Buffer.from(JSON.stringify(message)), head = Buffer.from([flags, 0, 0, 0, 0]);
  head.writeUInt32BE(text.length, 1);
  return Buffer.concat([head, text]);
}

/** Answers the three calls at once, having done nothing. */
function serveNothing() {
  const created = JSON.stringify({ sandboxID: "a", envdVersion: "0.6.4", envdAccessToken: "b" });
  const ran = Buffer.concat([frame(0, { event: { start: { pid: 1 } } }),
    frame(0, { event: { end: { exited: true } } }), frame(2, {})]);
  const server = http.createServer((request, response) => request.resume().on("end", () => {
    if (request.method === "DELETE") response.writeHead(204).end();
    else if (request.url.endsWith("/sandboxes"))
      response.writeHead(201, { "Content-Type": "application/json" }).end(created);
    else response.writeHead(200, { "Content-Type": "application/connect+json" }).end(ran);
  })).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
}

async function timed(action) {
  const start = performance.now();
  await action();
  return (performance.now() - start) / 1000;
}

/** The servers take turns, after a round that warms the SDK up. */
async function cycles(Sandbox) {
  const urls = url.split(","), times = urls.map(() => []);
  for (let round = 0; round < 5; round++)
    for (const [index, apiUrl] of urls.entries())
      for (let i = 0; i < count / 4; i++) {
        const seconds = await timed(async () => {
          const sandbox = await Sandbox.create({ apiUrl, sandboxUrl: apiUrl, apiKey });
          await sandbox.commands.run("true");
          await sandbox.kill();
        });
        if (round > 0) times[index].push(seconds);
      }
  return times;
}

/** Makes them all, has `prepare` use each, and then counts those that fail the `check`. */
async function many(Sandbox, prepare, check) {
  const sandboxes = [], times = [];
  for (let i = 0; i < count; i++)
    times.push(await timed(async () => {
      sandboxes.push(await Sandbox.create({ apiUrl: url, sandboxUrl: url, apiKey, timeoutMs: 1e6 }));
      await prepare(sandboxes[i]);
    }));
  let lost = 0;
  for (const sandbox of sandboxes) lost += !(await check(sandbox));
  for (const sandbox of sandboxes) await sandbox.kill();
  return { times, lost };
}

const alive = (Sandbox) => many(Sandbox,
  (sandbox) => sandbox.commands.run(`echo -n ${sandbox.sandboxId} > id`),
  async (sandbox) => (await sandbox.commands.run("cat id")).stdout === sandbox.sandboxId);

const busy = (Sandbox) => many(Sandbox,
  async ({ commands }) =>
    (await commands.run("exec sleep 1000", { background: true, timeoutMs: 0 })).disconnect(),
  async ({ commands }) => (await commands.list()).length === 1);

if (mode === "nothing") serveNothing();
else console.log(JSON.stringify(await { cycles, alive, busy }[mode]((await import("e2b")).Sandbox)));

// Uses the parts of E2B that the e2b provider uses, and prints what it heard.
Object.assign(process.env, JSON.parse(process.argv[2]));
const { Sandbox } = await import("e2b");

const sandbox = await Sandbox.create({ metadata: { place: "here" } });
await Sandbox.create({ metadata: { place: "elsewhere" } });
await sandbox.setTimeout(60000);
const options = { background: true, stdin: true };
const running = await sandbox.commands.run("head -n1; echo oops >&2", options);
await sandbox.commands.sendStdin(running.pid, "hello\n");
const { stdout, stderr } = await running.wait();
const listed = await Sandbox.list({ query: { metadata: { place: "here" } } }).nextItems();
const isListed = listed.map((each) => each.sandboxId === sandbox.sandboxId);
console.log(JSON.stringify([stdout, stderr, isListed, await sandbox.kill(), await sandbox.kill()]));

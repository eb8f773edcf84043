const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;
const near = (value, goal) => assert(value <= goal && value > goal - 30, `${value} is not ${goal}`);
const ids = (sandboxes) => sandboxes.map((each) => each.sandboxId);
const ABSENT = "0123456789abcdef0123456789abcdef";

await test("a sandbox looks as the SDK expects", async (sandbox) => {
  assert.equal(await output(sandbox, "whoami; pwd; echo ~ $USER"),
    "user\n/home/user\n/home/user user\n");
  const info = await sandbox.getInfo();
  assert.deepEqual([info.sandboxId, info.templateId, info.state, info.metadata, info.lifecycle],
    [sandbox.sandboxId, "base", "running", {}, { onTimeout: "kill", autoResume: false }]);
  assert(info.cpuCount >= 1 && info.memoryMB > 0 && Math.abs(info.startedAt - Date.now()) < 30_000);
  near(await secondsLeft(sandbox), 300);
  assert.deepEqual(await Sandbox.getFullInfo(sandbox.sandboxId), info);
});

await test("options at creation", async () => {
  const client = new e2b.E2B({ apiKey: given.key });
  const options = { envs: { GREETING: "hi" }, metadata: { a: "b" }, timeoutMs: 1_000_000 };
  const sandbox = await client.Sandbox.create("base", options);
  assert.equal(await output(sandbox, "echo $GREETING"), "hi\n");
  assert.deepEqual((await sandbox.getInfo()).metadata, { a: "b" });
  near(await secondsLeft(sandbox), 1000);
  await sandbox.kill();
  await fails(Sandbox.create({ metadata: { "forkpen.front": "x" } }), e2b.SandboxError, /^400/);
  await fails(Sandbox.create("no-such-template"), e2b.SandboxError, /^404.*no-such-template/);
});

await test("an idempotency key makes one sandbox", async () => {
  const first = await Sandbox.create({ idempotencyKey: "once" });
  assert.equal((await Sandbox.create({ idempotencyKey: "once" })).sandboxId, first.sandboxId);
  await first.kill();
});

await test("a wrong key", async (sandbox) => {
  const wrong = { apiKey: "e2b_0000" };
  await fails(Sandbox.create(wrong), e2b.AuthenticationError);
  await fails(Sandbox.kill(sandbox.sandboxId, wrong), e2b.AuthenticationError);
  await fails(Sandbox.list(wrong).nextItems(), e2b.AuthenticationError);
  assert(await sandbox.isRunning());
});

await test("killing", async (sandbox) => {
  const command = await sandbox.commands.run("sleep 300", { background: true });
  assert.equal(await sandbox.kill(), true);
  assert.equal(await sandbox.kill(), false);
  assert.equal(await sandbox.isRunning(), false);
  await fails(command.wait(), e2b.SandboxNotRunningError);
  await fails(sandbox.commands.run("true"), e2b.SandboxNotRunningError);
  await fails(sandbox.files.read("a"), e2b.SandboxNotRunningError);
  await fails(sandbox.files.write("a", "b"), e2b.SandboxNotRunningError);
  await fails(sandbox.files.exists("a"), e2b.SandboxNotRunningError);
  for (const id of [sandbox.sandboxId, ABSENT]) {
    for (const method of ["connect", "getInfo", "getMetrics", "pause", "createSnapshot", "fork"])
      await fails(Sandbox[method](id), e2b.SandboxNotFoundError);
    await fails(Sandbox.setTimeout(id, 1000), e2b.SandboxNotFoundError);
    await fails(Sandbox.updateNetwork(id, {}), e2b.SandboxNotFoundError);
  }
});

await test("timeouts", async (sandbox) => {
  await sandbox.setTimeout(2_000_000);
  await sandbox.connect({ timeoutMs: 60_000 });
  near(await secondsLeft(sandbox), 2000);
  await sandbox.connect({ timeoutMs: 3_000_000 });
  near(await secondsLeft(sandbox), 3000);
  const pausing = await Sandbox.create({ lifecycle: { onTimeout: "pause" } });
  await pausing.files.write("kept", "yes");
  await Promise.all([sandbox.setTimeout(0), pausing.setTimeout(0)]);
  await until(async () => !(await sandbox.isRunning()) && !(await pausing.isRunning()));
  await fails(sandbox.getInfo(), e2b.SandboxNotFoundError);
  assert.equal((await pausing.getInfo()).state, "paused");
  assert.equal(await (await pausing.connect()).files.read("kept"), "yes");
  await pausing.kill();
});

await test("pausing keeps the files, and ends the processes", async (sandbox) => {
  await sandbox.files.write("kept", "yes");
  const command = await sandbox.commands.run("sleep 300", { background: true });
  await fails(sandbox.pause({ mode: "full" }), e2b.SandboxError, /^501.*memory/);
  assert.equal(await sandbox.pause({ mode: "filesystem" }), true);
  assert.equal(await sandbox.betaPause(), false);
  assert.equal(await Sandbox.betaPause(sandbox.sandboxId), false);
  await fails(command.wait(), e2b.SandboxNotRunningError);
  await fails(sandbox.commands.run("true"), e2b.SandboxNotRunningError);
  await fails(sandbox.setTimeout(1000), e2b.SandboxNotFoundError);
  assert.equal((await sandbox.getInfo()).state, "paused");
  assert(await secondsLeft(sandbox) > 1e6);
  const again = await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 100_000 });
  assert.equal(await again.files.read("kept"), "yes");
  assert.deepEqual(await sandbox.commands.list(), []);
  near(await secondsLeft(sandbox), 100);
});

await test("listing", async (other) => {
  const metadata = { "a b&=": "c+d%20&é" };
  const made = [];
  for (let i = 0; i < 5; i++) made.push(await Sandbox.create({ metadata: { ...metadata, i: `${i}` } }));
  await made[1].pause();
  const list = async (query, more) => ids(await Sandbox.list({ query, ...more }).nextItems());
  assert.deepEqual(await list({ metadata }), ids(made).reverse());
  assert.deepEqual(await list({ metadata }, { order: "asc" }), ids(made));
  assert.deepEqual(await list({ metadata: { ...metadata, i: "3" } }), [made[3].sandboxId]);
  assert.deepEqual(await list({ state: ["paused"] }), [made[1].sandboxId]);
  assert.deepEqual(await list({ template: "other" }), []);
  assert.deepEqual(await list({ startedAfter: new Date(Date.now() + 60_000) }), []);
  assert.equal((await list({ state: ["running"], template: "base" })).at(-1), other.sandboxId);
  const pages = watching(Sandbox.list({ query: { metadata }, limit: 2 })), sizes = [];
  while (pages.hasNext) {
    const page = await pages.nextItems();
    sizes.push(page.length);
    for (const id of ids(page)) assert(await Sandbox.kill(id));
  }
  assert.deepEqual(sizes, [2, 2, 1]);
  await fails(Sandbox.list({ limit: 101 }).nextItems(), e2b.SandboxError, /^400/);
});

await test("metrics", async (sandbox) => {
  await sandbox.commands.run("head -c 3000000 /dev/urandom > big");
  await sandbox.commands.run("sleep 300", { background: true });
  const [sample] = await sandbox.getMetrics();
  assert(sample.diskUsed >= 3e6 && sample.memUsed > 0 && sample.memTotal > sample.memUsed);
  assert.deepEqual(await sandbox.getMetrics({ end: new Date(Date.now() - 60_000) }), []);
});

await test("snapshots are templates", async (sandbox) => {
  await sandbox.files.write("state", "one");
  const first = await sandbox.createSnapshot();
  await sandbox.files.write("state", "two");
  const named = await sandbox.createSnapshot({ name: "prepared" });
  await fails(sandbox.createSnapshot({ mode: "full" }), e2b.SandboxError, /^501/);
  await fails(sandbox.createSnapshot({ name: "prepared" }), e2b.SandboxError, /^409/);
  await sandbox.kill();
  for (const [template, state] of [[first.snapshotId, "one"], ["prepared", "two"]]) {
    const copy = await Sandbox.create(template, { metadata: { is: "copy" } });
    assert.equal(await output(copy, "whoami; cat state"), `user\n${state}`);
    assert.equal((await copy.getInfo()).templateId, template);
    await copy.kill();
  }
  const pages = watching(sandbox.listSnapshots({ limit: 1 }));
  assert.deepEqual([await pages.nextItems(), await pages.nextItems()], [[named], [first]]);
  assert(!pages.hasNext);
  assert.deepEqual(await Sandbox.listSnapshots({ name: "prepared" }).nextItems(), [named]);
  assert.equal(await e2b.Template.exists("prepared"), true);
  assert.equal(await Sandbox.deleteSnapshot(named.snapshotId), true);
  assert.equal(await e2b.Template.aliasExists("prepared"), false);
  assert.equal(await Sandbox.deleteSnapshot(named.snapshotId), false);
  await fails(Sandbox.create(named.snapshotId), e2b.SandboxError, /^404/);
});

await test("forks", async (sandbox) => {
  await sandbox.files.write("state", "shared");
  const [one, two] = await sandbox.fork({ count: 2, timeoutMs: 500_000 });
  await one.files.write("state", "own");
  assert.deepEqual([await one.files.read("state"), await two.files.read("state")], ["own", "shared"]);
  near(await secondsLeft(two), 500);
  await Promise.all([one.kill(), two.kill()]);
});

await test("what is not supported says so", async (sandbox) => {
  const lacks = async (promise) => assert.match((await promise.then(
    () => assert.fail("it succeeded"), (error) => error)).message, /501.*forkpen/);
  for (const options of [
    { mcp: { duckduckgo: {} } }, { volumeMounts: { "/data": "volume" } },
    { iam: { tokens: { a: { audience: "b", tokenType: "JWT-SVID" } } } },
    { lifecycle: { onTimeout: "pause", autoResume: true } },
    { lifecycle: { onTimeout: { action: "pause", mode: "full" } } },
    { network: { denyOut: ["192.0.2.1"] } }, { network: { maskRequestHost: "example.org" } },
  ]) await lacks(Sandbox.create(options));
  assert.deepEqual(ids(await Sandbox.list().nextItems()), [sandbox.sandboxId]);
  await fails(sandbox.getMcpToken(), e2b.SandboxError, /501.*only the user/);
  assert.equal(sandbox.getMcpUrl(), `https://${sandbox.getHost(50005)}/mcp`);

  const { Secret, Template, Volume } = e2b;
  for (const method of ["create", "update"]) await lacks(Secret[method]("name", "value"));
  for (const method of ["getInfo", "exists", "destroy"]) await lacks(Secret[method]("name"));
  await lacks(watching(Secret.list()).nextItems());
  for (const method of ["create", "connect", "getInfo", "destroy"]) await lacks(Volume[method]("v"));
  await lacks(Volume.list());
  const template = Template().fromBaseImage();
  for (const method of ["build", "buildInBackground"]) await lacks(Template[method](template, "t"));
  await lacks(Template.getBuildStatus({ templateId: "t", buildId: "b" }));
  for (const method of ["assignTags", "removeTags"]) await lacks(Template[method]("t", ["a"]));
  await lacks(Template.getTags("t"));
});

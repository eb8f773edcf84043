const encode = (text) => new TextEncoder().encode(text);
const start = async (sandbox, command, options) =>
  watching(await sandbox.commands.run(command, { background: true, ...options }));

await test("output, status, variables and folder", async (sandbox) => {
  const heard = [];
  const result = await sandbox.commands.run("echo $A é; pwd >&2", {
    envs: { A: "a b" }, cwd: "/tmp", user: "user",
    onStdout: (text) => heard.push(text), onStderr: (text) => heard.push(text),
  });
  assert.deepEqual(result, { exitCode: 0, error: undefined, stdout: "a b é\n", stderr: "/tmp\n" });
  assert.deepEqual(heard.sort(), ["/tmp\n", "a b é\n"]);
  assert.equal(await output(sandbox, "mkdir sub; echo -$A-; cat"), "--\n");
  assert.equal(await output(sandbox, "pwd", { cwd: "sub" }), "/home/user/sub\n");
  const numbers = Array.from({ length: 400_000 }, (_, i) => `${i + 1}\n`).join("");
  assert(await output(sandbox, "seq 400000") === numbers);
});

await test("failures", async (sandbox) => {
  const { commands } = sandbox;
  const error = await fails(commands.run("echo no >&2; exit 3"), e2b.CommandExitError, /^exit status 3$/);
  assert.deepEqual([error.exitCode, error.stderr], [3, "no\n"]);
  assert.equal((await fails(commands.run("no-such-program"), e2b.CommandExitError)).exitCode, 127);
  await fails(commands.run("true", { cwd: "/absent" }), e2b.InvalidArgumentError, /absent/);
  await fails(commands.run("true", { user: "root" }), e2b.SandboxError, /only the user 'user'/);
  await fails(commands.run("true", { envs: { "A=": "b" } }), e2b.InvalidArgumentError);
  await fails(commands.connect(1), e2b.NotFoundError);
  await fails(commands.sendStdin(1, "a"), e2b.NotFoundError);
  await fails(commands.closeStdin(1), e2b.NotFoundError);
  assert.equal(await commands.kill(1), false);
});

await test("a timeout ends the command", async (sandbox) => {
  await fails(sandbox.commands.run("sleep 300", { timeoutMs: 200 }), e2b.TimeoutError);
  await until(async () => (await sandbox.commands.list()).length === 0);
});

await test("the background", async (sandbox) => {
  const command = await start(sandbox, "echo up; sleep 300", { envs: { A: "b" }, cwd: "/tmp" });
  await until(() => command.stdout === "up\n");
  assert.deepEqual(await sandbox.commands.list(), [{ pid: command.pid, cmd: "/bin/bash",
    args: ["-l", "-c", "echo up; sleep 300"], envs: { A: "b" }, cwd: "/tmp" }]);
  await fails(command.sendStdin("a"), e2b.SandboxError, /closed/);
  assert.equal(await command.kill(), true);
  assert.equal((await fails(command.wait(), e2b.CommandExitError, /^signal: killed/)).exitCode, -1);
  assert.equal(await command.kill(), false);
  assert.deepEqual(await sandbox.commands.list(), []);
});

await test("input", async (sandbox) => {
  const command = await start(sandbox, "cat", { stdin: true });
  await command.sendStdin("one ");
  await sandbox.commands.sendStdin(command.pid, encode("two "));
  const input = watching(sandbox.commands.streamInput(command.pid));
  await input.send("three");
  await until(() => command.stdout === "one two three");
  await input.close();
  await command.closeStdin();
  assert.equal((await command.wait()).stdout, "one two three");
  await fails(sandbox.commands.streamInput(command.pid).close(), e2b.NotFoundError);
});

await test("input waits for a slow reader", async (sandbox) => {
  const command = await start(sandbox, "sleep 0.3; wc -c", { stdin: true });
  for (let i = 0; i < 3; i++) await command.sendStdin(new Uint8Array(1_500_000));
  await command.closeStdin();
  assert.equal((await command.wait()).stdout, "4500000\n");
});

await test("a command outlives its connection", async (sandbox) => {
  const command = await start(sandbox, "echo early; read line; echo $line", { stdin: true });
  await until(() => command.stdout);
  await command.disconnect();
  const elsewhere = await Sandbox.connect(sandbox.sandboxId);
  const again = await elsewhere.commands.connect(command.pid);
  await again.sendStdin("late\n");
  assert.equal((await again.wait()).stdout, "late\n");
});

await test("a process belongs to its sandbox", async (sandbox) => {
  const command = await start(sandbox, "sleep 300"), other = await Sandbox.create();
  assert.equal(await other.commands.kill(command.pid), false);
  assert.deepEqual(await other.commands.list(), []);
  assert.equal(await command.kill(), true);
  await other.kill();
});

await test("a terminal", async (sandbox) => {
  let screen = "";
  const onData = (data) => { screen += new TextDecoder().decode(data); };
  const terminal = await sandbox.pty.create({ cols: 100, rows: 30, onData, envs: { A: "b" }, cwd: "/tmp" });
  const { pid } = terminal;
  await sandbox.pty.sendInput(pid, encode("echo $(stty size) $TERM $A $PWD\n"));
  await until(() => screen.includes("30 100 xterm-256color b /tmp"));
  await terminal.disconnect();
  await sandbox.pty.resize(pid, { cols: 50, rows: 10 });
  await fails(sandbox.pty.resize(pid, { cols: 0, rows: 10 }), e2b.InvalidArgumentError);
  await fails(sandbox.commands.sendStdin(pid, "a"), e2b.InvalidArgumentError);
  const again = await sandbox.pty.connect(pid, { onData }), input = sandbox.pty.streamInput(pid);
  await input.send(encode("echo $(stty size) is it; exit 4\n"));
  await input.close();
  assert.equal((await fails(again.wait(), e2b.CommandExitError)).exitCode, 4);
  assert(screen.includes("10 50 is it"));
  assert.equal(await sandbox.pty.kill(pid), false);
  await fails(sandbox.pty.connect(pid, { onData }), e2b.NotFoundError);
  await fails(sandbox.pty.sendInput(pid, encode("a")), e2b.NotFoundError);
  assert.equal(await sandbox.pty.kill((await sandbox.pty.create({ cols: 80, rows: 24, onData })).pid), true);
});

await test("git", async ({ git, files }) => {
  const [remote, one, two] = ["remote", "one", "two"].map((name) => `/home/user/${name}`);
  await git.configureUser("Test User", "test@example.org");
  await git.setConfig("pull.rebase", "true");
  assert.equal(await git.getConfig("user.name"), "Test User");
  await git.init(remote, { bare: true, initialBranch: "main" });
  await git.init(one, { initialBranch: "main" });
  await git.remoteAdd(one, "origin", remote);
  assert.equal(await git.remoteGet(one, "origin"), remote);
  const publish = async (text) => {
    await files.write(`${one}/file`, text);
    await git.add(one);
    await git.commit(one, text);
    await git.push(one, { remote: "origin", branch: "main" });
  };
  await publish("first");
  await git.clone(remote, { path: two });
  await publish("second");
  await git.pull(two);
  await files.write(`${two}/file`, "changed");
  await git.add(two);
  assert.equal((await git.status(two)).stagedCount, 1);
  await git.reset(two, { mode: "mixed" });
  await git.restore(two, { paths: ["file"] });
  assert.equal(await files.read(`${two}/file`), "second");
  await git.createBranch(two, "side");
  assert.equal((await git.branches(two)).currentBranch, "side");
  await fails(git.pull(two), e2b.GitUpstreamError);
  await git.checkoutBranch(two, "main");
  await git.deleteBranch(two, "side");
  await git.dangerouslyAuthenticate({ username: "name", password: "word", host: "example.org" });
  assert.equal(await files.read(".git-credentials"), "https://name:word@example.org\n");
  await fails(git.status("/tmp"), e2b.CommandExitError);
});

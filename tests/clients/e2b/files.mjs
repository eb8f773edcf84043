const home = (path) => `/home/user/${path}`;
const bytes = Uint8Array.from({ length: 1_000_003 }, (_, i) => (i * i) % 251);

await test("writing and reading", async ({ files }) => {
  assert.deepEqual(await files.write("a/b é.txt", "text"),
    { name: "b é.txt", type: "file", path: home("a/b é.txt"), metadata: undefined });
  assert.equal(await files.read("~/a/b é.txt", { gzip: true }), "text");
  assert.equal(await (await files.read("a/b é.txt", { format: "blob" })).text(), "text");
  const ways = [[bytes.buffer, {}], [bytes.buffer, { useOctetStream: true }],
    [bytes.buffer, { gzip: true }], [new Blob([bytes]).stream(), {}]];
  for (const [index, [data, options]] of ways.entries()) {
    await files.write(`/tmp/${index}`, data, options);
    assert(Buffer.from(bytes).equals(await files.read(`/tmp/${index}`, { format: "bytes" })));
  }
  const stream = await files.read("/tmp/0", { format: "stream" });
  assert.equal((await new Response(stream).arrayBuffer()).byteLength, bytes.length);
});

await test("several files at once", async ({ files }) => {
  const wanted = [{ path: "empty", data: "" }, { path: 'x/"q"; filename=y', data: "\r\n--" },
    { path: "/tmp/also empty", data: "" }];
  assert.deepEqual((await files.writeFiles(wanted)).map((file) => file.path),
    [home("empty"), home('x/"q"; filename=y'), "/tmp/also empty"]);
  for (const { path, data } of wanted) assert.equal(await files.read(path), data);
});

await test("what cannot be read or written", async ({ files }) => {
  await fails(files.read("absent"), e2b.FileNotFoundError);
  await fails(files.read("absent", { format: "stream" }), e2b.FileNotFoundError);
  await fails(files.read("/tmp"), e2b.InvalidArgumentError);
  await fails(files.write("/tmp", "a"), e2b.InvalidArgumentError);
  await fails(files.write("/usr/file", bytes.buffer), e2b.SandboxError, /^403.*read-only/);
  await fails(files.write("a", "b", { user: "root" }), e2b.SandboxError, /^501/);
  await fails(files.write("a", "b", { metadata: { c: "d" } }), e2b.SandboxError, /^501.*metadata/);
  assert.equal(await files.exists("a"), false);
});

await test("describing and listing", async (sandbox) => {
  const { files } = sandbox;
  await sandbox.commands.run("mkdir -p d/e; echo abc > d/e/f; chmod 750 d/e/f; ln -s e/f d/link; "
    + "touch -d @1000000000.5 d/e/f; echo f > d/.gitignore");
  assert.deepEqual(await files.getInfo("d/e/f"), { name: "f", type: "file", path: home("d/e/f"),
    size: 4, mode: 0o750, permissions: "-rwxr-x---", owner: "user", group: "user",
    modifiedTime: new Date(1e12 + 500), symlinkTarget: undefined, metadata: undefined });
  assert.equal((await files.getInfo("d/link")).symlinkTarget, home("d/e/f"));
  const list = async (options) => (await files.list("d", options)).map((each) => `${each.type} ${each.name}`);
  assert.deepEqual(await list(), ["file .gitignore", "dir e", "symlink link"]);
  assert.deepEqual(await list({ depth: 2 }), ["file .gitignore", "dir e", "file f", "symlink link"]);
  assert.deepEqual([await files.exists("d/e"), await files.exists("d/e/f/g")], [true, false]);
  await fails(files.getInfo("absent"), e2b.FileNotFoundError);
  await fails(files.list("absent"), e2b.FileNotFoundError);
  await fails(files.list("d/e/f"), e2b.InvalidArgumentError);
});

await test("arranging", async ({ files }) => {
  assert.deepEqual([await files.makeDir("a/b"), await files.makeDir("a/b")], [true, false]);
  await files.write("a/b/c", "text");
  await fails(files.makeDir("a/b/c"), e2b.InvalidArgumentError);
  assert.equal((await files.rename("a", "new/name")).path, home("new/name"));
  assert.equal((await files.rename("new", "/tmp/moved")).type, "dir");
  assert.equal(await files.read("/tmp/moved/name/b/c"), "text");
  await fails(files.rename("new", "other"), e2b.FileNotFoundError);
  await files.remove("/tmp/moved");
  await files.remove("/tmp/moved");
  assert.deepEqual(await files.list("/tmp"), []);
  await fails(files.remove("/usr/bin/env"), e2b.SandboxError, /permission_denied/);
});

await test("watching", async (sandbox) => {
  const { files } = sandbox, flat = [], deep = [];
  await files.write("w/old", "a");
  const handle = watching(await files.watchDir("w", (event) => flat.push(`${event.type} ${event.name}`)));
  let ending;
  await files.watchDir("w", (event) => deep.push(event),
    { recursive: true, includeEntry: true, onExit: (error) => { ending = error; } });
  await files.write("w/old", "b");
  await files.write("w/new", "c");
  await sandbox.commands.run("cd w; chmod +x new; mv new moved; rm moved; mkdir -p x/y; echo ab > x/y/z");
  await until(() => flat.includes("create x") && deep.some((event) => event.name === "x/y/z"));
  assert.deepEqual(flat, ["write old", "create new", "write new", "chmod new", "rename new",
    "create moved", "remove moved", "create x"]);
  assert.equal(deep[0].entry.path, home("w/old"));
  await handle.stop();
  await fails(files.watchDir("absent", () => {}), e2b.FileNotFoundError);
  await fails(files.watchDir("w/old", () => {}), e2b.InvalidArgumentError);
  const late = await new Promise((onExit) => files.watchDir("w", () => {}, { timeoutMs: 1000, onExit }).catch(onExit));
  assert.equal(late.constructor, e2b.TimeoutError);
  await sandbox.kill();
  await until(() => ending);
  assert.equal(ending.constructor, e2b.SandboxNotRunningError);
});

await test("signed URLs", async (sandbox) => {
  const other = await Sandbox.create(), form = new FormData();
  const status = async (url, options) => (await fetch(url, options)).status;
  form.append("file", new Blob(["<script>signed</script>"]), "ignored");
  const post = { method: "POST", body: form };
  const [up, down] = [await sandbox.uploadUrl("a.html"), await sandbox.downloadUrl("a.html")];
  assert.equal(await status(down, post), 401);
  assert.equal(await status(up, post), 200);
  assert.equal(await other.files.exists("a.html"), false);
  const response = await fetch(await sandbox.downloadUrl("a.html", { user: "user", useSignatureExpiration: 60 }));
  assert.equal(await response.text(), "<script>signed</script>");
  assert.equal(response.headers.get("content-security-policy"), "sandbox");
  assert.match(response.headers.get("content-disposition"), /^attachment/);
  assert.equal(await status(down.replace("a.html", "b.html")), 401);
  assert.equal(await status(up), 401);
  assert.equal(await status(down.replace(/&signature.*/, "")), 401);
  assert.equal(await status(await sandbox.downloadUrl("a.html", { useSignatureExpiration: -5 })), 401);
  await other.kill();
  await sandbox.kill();
  assert.equal(await status(down), 401);
});

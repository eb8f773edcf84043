const code = (name, body) => test(name, body, interpreter.Sandbox);

await code("values, output and state", async (sandbox) => {
  const first = await sandbox.runCode(
    "import os, sys\nx = 41\nprint('é😀', os.getcwd())\nprint('no', file=sys.stderr)\nos.chdir('/tmp')");
  assert.deepEqual([first.logs.stdout.join(""), first.logs.stderr.join(""), first.results],
    ["é😀 /home/user\n", "no\n", []]);
  const second = await sandbox.runCode("x + 1, os.getcwd(), os.environ['A']", { envs: { A: "b" } });
  assert.deepEqual([second.text, second.executionCount, second.error], ["(42, '/tmp', 'b')", 2, undefined]);
  assert.equal((await sandbox.runCode("'A' in os.environ")).text, "False");
  await sandbox.files.write("/tmp/given", "text");
  assert.equal((await sandbox.runCode("open('given').read()")).text, "'text'");
});

await code("output comes while the code runs", async (sandbox) => {
  const heard = [];
  const execution = await sandbox.runCode(
    "import os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)\n1", {
      onStdout: (message) => { heard.push(message); return sandbox.files.write("go", ""); },
      onResult: (result) => heard.push(result),
    });
  assert.deepEqual([heard[0].line, heard[1].text, execution.text], ["waiting\n", "1", "1"]);
  assert(Math.abs(heard[0].timestamp / 1e6 - Date.now()) < 60_000);
  const long = await sandbox.runCode("print('é' * 1_000_000)");
  assert(long.logs.stdout.join("") === `${"é".repeat(1_000_000)}\n`);
});

await code("errors", async (sandbox) => {
  let heard;
  const { error } = await sandbox.runCode("1 / 0", { onError: (each) => { heard = each; } });
  assert.deepEqual([error.name, error.value, heard], ["ZeroDivisionError", "division by zero", error]);
  assert.match(error.traceback, /1 \/ 0/);
  assert.match((await sandbox.runCode("import os; os._exit(3)")).error.value, /interpreter ended/);
  assert.equal((await sandbox.runCode("2")).text, "2");
  await fails(sandbox.runCode("1", { language: "r" }), e2b.SandboxError, /^501.*not 'r'/);
  await fails(sandbox.runCode("1", { envs: { "A=": "" } }), e2b.SandboxError, /^400/);
});

await code("rich results", async (sandbox) => {
  const { results } = await sandbox.runCode(`
import matplotlib.pyplot as plt
class Rich:
    def _repr_html_(self): return "<b>a</b>"
    def _repr_json_(self): return {"a": 1}
plt.plot([1, 2])
plt.show()
Rich()`);
  assert.deepEqual(results.map((each) => each.isMainResult), [false, true]);
  assert.equal(Buffer.from(results[0].png, "base64").toString("latin1", 1, 4), "PNG");
  assert.deepEqual([results[1].html, results[1].json], ["<b>a</b>", { a: 1 }]);
  assert.deepEqual(results[1].formats(), ["html", "json"]);
});

await code("other languages", async (sandbox) => {
  await sandbox.runCode("a=1", { language: "bash" });
  assert.deepEqual((await sandbox.runCode("echo $a", { language: "bash" })).logs.stdout, ["1\n"]);
  assert((await sandbox.runCode("false", { language: "bash" })).error);
  await sandbox.runCode("const a = 2", { language: "javascript" });
  assert.equal((await sandbox.runCode("a * 2", { language: "js" })).text, "4");
});

await code("contexts", async (sandbox) => {
  const context = await sandbox.createCodeContext({ cwd: "/tmp" });
  assert.deepEqual([context.language, context.cwd], ["python", "/tmp"]);
  assert.deepEqual(await sandbox.listCodeContexts(), [context]);
  const first = await sandbox.runCode("import os; x = os.getcwd(); x", { context });
  assert.deepEqual([first.text, first.executionCount, first.logs.stderr], ["'/tmp'", 1, []]);
  assert.equal((await sandbox.runCode("x")).error.name, "NameError");
  await sandbox.restartCodeContext(context);
  assert.equal((await sandbox.runCode("x", { context })).error.name, "NameError");
  await sandbox.removeCodeContext(context.id);
  await fails(sandbox.runCode("1", { context }), e2b.NotFoundError);
  await fails(sandbox.restartCodeContext(context), e2b.NotFoundError);
  await fails(sandbox.removeCodeContext(context), e2b.NotFoundError);
  await fails(sandbox.createCodeContext({ cwd: "/absent" }), e2b.SandboxError, /^400.*absent/);
  await fails(sandbox.createCodeContext({ language: "java" }), e2b.SandboxError, /^501/);
  assert.deepEqual((await sandbox.listCodeContexts()).map((each) => each.id), ["python"]);
});

await code("a timeout interrupts the code, and a kill ends it", async (sandbox) => {
  await sandbox.runCode("import time; x = 1");
  await fails(sandbox.runCode("time.sleep(300)", { timeoutMs: 100 }), e2b.TimeoutError, /timeoutMs/);
  assert.equal((await sandbox.runCode("x")).text, "1");
  await fails(sandbox.runCode("print(1); time.sleep(300)", { onStdout: () => sandbox.kill() }),
    e2b.TimeoutError, /killed/);
  await fails(sandbox.runCode("1"), e2b.TimeoutError, /was not found/);
});

process.exit(); // After a call that is refused, the SDK leaves a timer running for a minute.

// Runs JavaScript for run_code; see code/protocol.h. V8's console mode gives it `await` at the top
// level, and lets a later call declare a name again.
{
  const fs = require("fs");
  const util = require("util");
  const vm = require("vm");
  const PIECE = 4000;
  const FORMATS = ["html", "markdown", "latex", "svg", "png", "jpeg", "pdf", "json", "javascript"];
  const SLOT = Symbol.for("forkpen");

  const [out, err] = [process.stdout, process.stderr].map((stream) => {
    stream._handle?.setBlocking?.(true);
    return stream.write.bind(stream);
  });
  let mark;

  const send = (type, members, write = out) => {
    const wellFormed = (_, value) => (typeof value === "string" ? `${Buffer.from(value)}` : value);
    const text = Buffer.from(JSON.stringify({ type, ...members }, wellFormed));
    for (let start = 0; start < text.length; start += PIECE) {
      const place = (start ? "+>" : "<=")[+(start + PIECE >= text.length)];
      const piece = text.subarray(start, start + PIECE);
      write(Buffer.concat([Buffer.from(mark + place), piece, Buffer.from("\n")]));
    }
  };

  const represent = (value) => {
    const forms = { text: util.inspect(value) };
    for (const name of FORMATS) {
      const method = value?.[`_repr_${name}_`];
      const data = typeof method === "function" ? method.call(value) : undefined;
      forms[name] = data instanceof Uint8Array ? Buffer.from(data).toString("base64") : data;
    }
    return forms;
  };

  const report = (error) => {
    const isError = util.types.isNativeError(error);
    const value = isError ? `${error.message}` : util.inspect(error);
    // The driver's frames follow those of the code.
    const traceback = isError ? `${error.stack}`.split(/\n +at .*(?:node:inspector|\[eval\])/)[0] : value;
    send("error", { name: isError ? `${error.name}` : "Error", value, traceback });
  };

  const session = new (require("inspector").Session)();
  session.connect();

  // The inspector only describes an object, so it is asked to hand the object over.
  const fetch = ({ objectId, value, unserializableValue }) => {
    if (!objectId) return unserializableValue ? vm.runInThisContext(unserializableValue) : value;
    session.post("Runtime.callFunctionOn", {
      objectId,
      arguments: [{ objectId }],
      functionDeclaration: "(value) => { globalThis[Symbol.for('forkpen')] = value; }",
    });
    const fetched = globalThis[SLOT];
    delete globalThis[SLOT];
    return fetched;
  };

  // In console mode import() has no loader, so it becomes a function whose name is as long. The word
  // is in a string or a comment if the code still parses with a stray character in its place.
  const withImports = (code) =>
    code.replace(/(?<![\w$.])import(?=\s*\()/g, (word, at) => {
      try {
        new vm.Script(`async () => {${code.slice(0, at)}@${code.slice(at + 1)}\n}`);
        return word;
      } catch {
        return "$mport";
      }
    });
  Object.defineProperty(globalThis, "$mport", { value: (name, options) => import(name, options) });

  // An interrupt stops a loop only within such a call.
  const breakably = (action) =>
    vm.runInNewContext("action()", { action }, { breakOnSigint: true, filename: "[eval]" });

  const interruption = Object.assign(new Error("interrupted"), { name: "Interrupt", stack: "" });
  let fail = () => {}; // the call that is running

  const evaluate = ({ code, count, stays }) =>
    new Promise((resolve, reject) => {
      const expression = `${withImports(code)}\n//# sourceURL=<cell-${count}>`;
      const options = { expression, replMode: true, awaitPromise: true, objectGroup: "cell" };
      const hear = (failure, answer) => {
        if (failure) reject(/terminated/.test(failure.message) ? interruption : failure);
        else if (answer.exceptionDetails) reject(fetch(answer.exceptionDetails.exception));
        else Promise.resolve(fetch(answer.result)).then(resolve, reject);
      };
      const start = () => {
        send("started");
        session.post("Runtime.evaluate", options, hear);
      };
      fail = reject;
      try {
        if (stays) breakably(start);
        else start();
      } catch {
        reject(interruption);
      }
    });

  const run = async (request) => {
    mark = request.mark;
    try {
      if (request.folder) process.chdir(request.folder);
      const value = await evaluate(request);
      if (value !== undefined) send("result", { ...represent(value), is_main_result: true });
      return 0;
    } catch (error) {
      report(error);
      return error === interruption ? 130 : 1;
    } finally {
      session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
    }
  };

  // Returns what they were.
  const setVariables = (variables = {}) => {
    const before = {};
    for (const [name, value] of Object.entries(variables)) {
      before[name] = process.env[name];
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    return before;
  };

  const serve = async () => {
    process.on("SIGINT", () => fail(interruption));
    process.on("uncaughtException", (error) => console.error("Uncaught", error));
    let pending = Buffer.alloc(0);
    for await (const chunk of new (require("net").Socket)({ fd: 3, writable: false })) {
      pending = Buffer.concat([pending, chunk]);
      if (!(pending.length >= 8 + parseInt(pending.toString("latin1", 0, 8), 16))) continue;
      const request = JSON.parse(pending.subarray(8));
      pending = Buffer.alloc(0);
      const before = setVariables(request.env);
      const status = await run(request);
      setVariables(before);
      send("done", { status }, err);
      send("done", { status });
    }
    process.exit();
  };

  // Exactly so much, because the rest is the code's.
  const read = (size) => {
    const data = Buffer.alloc(size);
    for (let done = 0; done < size; ) done += fs.readSync(0, data, done, size - done) || process.exit(1);
    return `${data}`;
  };

  const runOnce = async () => {
    const giveUp = () => fail(new Error("the code awaits a promise that nothing can settle"));
    process.once("beforeExit", giveUp);
    const status = await run(JSON.parse(read(parseInt(read(8), 16))));
    process.off("beforeExit", giveUp);
    if (status) process.exit(status);
  };

  globalThis.display = (...values) => values.forEach((value) => send("result", represent(value)));
  if (process.argv.splice(1).length) serve();
  else runOnce();
}

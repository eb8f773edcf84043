// Comes before each script of this folder. It notes which of the SDKs' methods a script calls, and
// prints that with the failures. The server and the key are in the usual variables.
import assert from "node:assert/strict";
import http from "node:http";
import * as e2b from "e2b";
import * as interpreter from "@e2b/code-interpreter";

const { Sandbox } = e2b;
const given = JSON.parse(process.argv[2]);
Object.assign(process.env, {
  E2B_API_URL: given.url, E2B_SANDBOX_URL: given.url, E2B_API_KEY: given.key,
});

const report = { methods: [], called: [], failures: [], passed: 0 };
const watched = new Set();

/** Notes the calls of an object's own methods, under `name`. */
function watch(name, object) {
  if (watched.has(object)) return;
  watched.add(object);
  for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(object))) {
    if (typeof value !== "function" || key === "constructor") continue;
    const method = `${name}.${key}`;
    report.methods.push(method);
    object[key] = function (...args) {
      if (!report.called.includes(method)) report.called.push(method);
      return value.apply(this, args);
    };
  }
}

/** The same for the class of an object that the SDK made. */
function watching(object) {
  watch(object.constructor.name, Object.getPrototypeOf(object));
  return object;
}

watch("Sandbox", Sandbox);
watch("Sandbox", Object.getPrototypeOf(Sandbox));
watch("sandbox", Sandbox.prototype);
watch("sandbox", interpreter.Sandbox.prototype);
for (const name of ["Secret", "Volume", "Template"]) watch(name, e2b[name]);
watch("volume", e2b.Volume.prototype);

/** Runs a test in a sandbox of its own. */
async function test(name, body, kind = Sandbox) {
  const sandbox = await kind.create();
  [sandbox.commands, sandbox.pty, sandbox.files, sandbox.git].forEach(watching);
  try {
    await body(sandbox);
    report.passed++;
  } catch (error) {
    report.failures.push(`${name}\n${error.stack}`);
  }
  await sandbox.kill();
}

process.on("exit", () => console.log(JSON.stringify(report)));

/** The promise is rejected with exactly this class, and with a message like this. */
async function fails(promise, kind, message = /./) {
  const error = await promise.then(() => assert.fail(`no ${kind.name}`), (thrown) => thrown);
  assert.equal(error.constructor, kind, error.stack);
  assert.match(error.message, message);
  return error;
}

async function until(condition) {
  for (const deadline = Date.now() + 20_000; !(await condition());) {
    assert(Date.now() < deadline, `this never held: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

const output = async (sandbox, command, options) =>
  (await sandbox.commands.run(command, options)).stdout;

/** A plain request to the server, in which any header may be set. */
function request(path, headers = {}, method = "GET", body = undefined) {
  return new Promise((resolve, reject) => {
    http.request(given.url + path, { method, headers }, (response) => {
      response.toArray().then((pieces) => resolve({
        status: response.statusCode, headers: response.headers, text: pieces.join(""),
      }), reject);
    }).on("error", reject).end(body);
  });
}

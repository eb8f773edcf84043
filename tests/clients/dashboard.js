// Uses the dashboard in Chromium, as a person would. test_dashboard.py sets each scene.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const given = JSON.parse(process.argv[2]);
const forkpen = (...args) => execFileSync(given.forkpen, args, { cwd: given.project, env: given.env, encoding: "utf8" });
const inBox = (script, ...flags) => forkpen("exec", "box", ...flags, "--", "sh", "-c", script);
const onHost = (name) => `${given.project}/${name}`;

const browser = await chromium.launch({
  executablePath: given.chromium,
  env: given.env,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
const page = await browser.newPage();
page.setDefaultTimeout(20_000);
const faults = [];
const timings = {};
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => request.url().includes(new URL(given.link).origin) || faults.push(request.url()));

const main = page.getByRole("main");
const dialog = page.getByRole("dialog");
const sees = (text, where = main) => where.getByText(text).first().waitFor();
const follow = (name, where = page) => where.getByRole("link", { name }).first().click();
const press = (name, where = main) => where.getByRole("button", { name, exact: true }).first().click();
const openBox = () => follow(/^box/, page.getByRole("complementary"));

async function confirm(verb) {
  await press(verb, dialog);
  await dialog.waitFor({ state: "detached" });
}

const scenes = {
  async approve() {
    await sees("2", page.getByRole("link", { name: "Approvals" }));
    assert.ok(!page.url().includes("token"));
    await follow("Approvals");
    await sees("+new", main.locator(".added"));
    await press("Approve…");
    await sees("This writes 1 change", dialog);
    assert.equal(readFileSync(onHost("a.txt"), "utf8"), "old\n");
    await confirm("Approve");
    assert.equal(readFileSync(onHost("a.txt"), "utf8"), "new\n");
    await main.getByText("apply box").waitFor({ state: "detached" });
    await main.locator("summary").click();
    await press("Deny…");
    await dialog.getByLabel("Reason").fill("not today");
    await confirm("Deny");
    await sees("No request is waiting.");
  },

  async browseWorkspace() {
    await follow("Workspaces");
    await follow("notes", main);
    await follow("<b>d/", main);
    await press("Get a link");
    const href = await main.getByRole("link", { name: "Download" }).evaluate((anchor) => anchor.href);
    assert.equal(await (await fetch(href)).text(), "kept\n");
  },

  async compareRollouts() {
    await follow("Rollouts");
    await follow(/out$/, main);
    await sees("pass@2 1.000");
    forkpen(...given.more);
    await sees("3 attempts at 1 task");
    await follow("Compare…", main.getByRole("row", { name: "t.1" }));
    await follow("Compare with t.1", main.getByRole("row", { name: "t.2" }));
    await sees("From here they differ.");
    assert.equal(await main.getByText("step 1", { exact: true }).count(), 1);
    assert.equal(await main.getByText("step 2", { exact: true }).count(), 2);
    await sees("<img src=x>");
    await sees("/workspace/conftest.py");
    await sees("reward 1");
  },

  async readDoubt() {
    await follow("Rollouts");
    await follow(/out$/, main);
    await follow("t.1", main);
    await sees("reward 0");
    await sees(`The reward would be 1 with what the agent installed, such as ${given.path}.`);
  },

  async undoAndFork() {
    await openBox();
    await sees("printed-42", main.locator(".output"));
    await sees("-old", main.locator(".removed"));
    inBox("echo later > b.txt");
    await sees("echo later");
    await press("Undo…");
    await sees("Undo step 1 and the 1 step after it?", dialog);
    await sees("b.txt", dialog.locator("li li"));
    await confirm("Undo");
    await sees("undone");
    assert.equal(inBox("cat a.txt; ls"), "old\na.txt\n");
    await main.locator("summary", { hasText: "echo later" }).click();
    await press("Fork from here…");
    await dialog.getByLabel("Name").fill("retry");
    await confirm("Fork");
    await sees("from box@2", main.locator(".tree li li"));
    assert.equal(forkpen("exec", "retry", "cat", "b.txt"), "later\n");
    await follow("Ledger");
    await main.getByRole("searchbox").fill("PRINTED-42");
    await press("Search");
    await sees("run", main.locator("summary"));
    assert.equal(await main.locator("summary").count(), 1);
  },

  async apply() {
    const refused = async (reason) => {
      await press("Apply", dialog);
      await sees(reason, dialog.getByRole("alert"));
    };
    const offer = async () => {
      await page.keyboard.press("Escape");
      await press("Apply…");
      await sees("This writes", dialog);
    };
    await openBox();
    await offer();
    inBox("echo unseen > b.txt");
    await confirm("Apply");
    assert.equal(readFileSync(onHost("a.txt"), "utf8"), "new\n");
    assert.ok(!existsSync(onHost("b.txt")));
    inBox("printf '#!/bin/sh\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    writeFileSync(onHost("b.txt"), "mine\n");
    await offer();
    await refused("pre-commit");
    await dialog.getByLabel("Write these too").check();
    await refused(/^b\.txt$/);
    assert.ok(!existsSync(onHost(".git/hooks/pre-commit")));
    inBox("rm b.txt");
    await offer();
    await dialog.getByLabel("Write these too").check();
    await confirm("Apply");
    assert.ok(existsSync(onHost(".git/hooks/pre-commit")));
  },

  async browseByKeyboard() {
    const reach = async (name, key = "Tab") => {
      const target = main.getByRole("link", { name }).or(main.getByRole("button", { name })).first();
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
        assert.ok(presses < 60, `Tab does not lead to ${name}`);
        await page.keyboard.press(key);
      }
      await page.keyboard.press("Enter");
    };
    await sees("stopped", page.getByRole("complementary"));
    await page.keyboard.type("/bo\n");
    await reach("Changes");
    await sees("1–50 of 120");
    await reach("Next");
    await sees("51–100 of 120");
    await sees("many/150");
    await reach("Files", "Shift+Tab");
    await reach("many/");
    await reach("100");
    await sees("number 100");
    const [download] = await Promise.all([page.waitForEvent("download"), reach("Download")]);
    assert.equal(readFileSync(await download.path(), "utf8"), "number 100\n");
  },

  async followJob() {
    await openBox();
    await follow("Jobs");
    const job_id = inBox("echo ready; read word; echo heard $word >&2; read word", "--detach").trim();
    await sees("ready", main.locator(".output"));
    forkpen("call", "job_input", JSON.stringify({ job_id, data: "this\n" }));
    await sees("heard this");
    await press("End…");
    await confirm("End it");
    await sees("exit 137");
  },

  async watchWriter() {
    const steps = () => JSON.parse(forkpen("info", "box", "--json")).steps;
    inBox("while :; do date +%N > busy; sleep 0.02; done", "--detach");
    await openBox();
    await follow("Changes");
    await sees("busy");
    const before = steps();
    for (const tab of ["Changes", "Steps"]) {
      await follow(tab);
      inBox(`touch under-${tab}`);
      await sees(`under-${tab}`);
    }
    // Each command is a step, after one for what the job had written by then.
    assert.ok(steps() <= before + 4);
  },

  async hostile() {
    const showsAsText = async (where) => {
      await sees(given.shown, where);
      assert.equal(await page.locator("main img, aside img, dialog img").count(), 0);
      assert.doesNotMatch(await page.locator("body").textContent(), /[\x1b\r\u202e\u200b]/);
    };
    await showsAsText(page.getByRole("complementary"));
    await openBox();
    for (const part of [".badge", "summary", ".output", ".file summary", ".added"]) await showsAsText(main.locator(part));
    assert.equal(await main.locator(".file").count(), 1);
    await press("Apply…");
    await showsAsText(dialog);
    await page.keyboard.press("Escape");
    await follow("Files");
    await showsAsText(main.locator("table"));
    await follow("<img", main);
    await showsAsText(main.locator(".lines"));
    await follow("Approvals");
    await showsAsText(main.locator(".added"));
    await follow("Ledger");
    await sees("\\u{202e}");
    assert.deepEqual(faults, []);
    await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
    faults.length = 0;
  },

  async oddNames() {
    await page.goto(`${page.url()}#sandbox?name=box&tab=changes`);
    await sees("+content", main.locator(".file").last());
    assert.deepEqual(await main.locator(".file small.good").allTextContents(), Array(given.count).fill("+1"));
    assert.equal(await main.locator(".file").count(), given.count);
  },

  async large() {
    const timed = async (name, act) => {
      const began = performance.now();
      await act();
      timings[name] = Math.round(performance.now() - began);
      assert.ok((await page.locator("*").count()) < 5000);
    };
    const side = page.getByRole("complementary");
    await timed("list", () => sees("1–100 of 5,001", side));
    await timed("find", () => side.getByRole("searchbox").fill("batch3-777").then(() => sees("batch3-777", side)));
    await timed("diff", () => page.goto(`${page.url()}#sandbox?name=box&tab=changes`).then(() => sees("1–50 of 10,000")));
    await timed("next page", () => press("Next").then(() => sees("51–100 of 10,000")));
    await main.getByRole("searchbox").fill("many/19999");
    await page.keyboard.press("Enter");
    await sees("+19999");
    await timed("forks", () => follow("Forks").then(() => main.getByRole("button", { name: "More forks" }).waitFor()));
  },

  async tenantSandbox() {
    await sees(given.seesAll ? "2 sandboxes" : "1 sandbox");
    await follow(/^box acme/, page.getByRole("complementary"));
    await sees("printed-42", main.locator(".output"));
    await sees("+new");
    forkpen("exec", "acme/box", "touch", "later");
    await sees("touch later");
    await follow("Files");
    await follow("a.txt", main);
    await Promise.all([page.waitForEvent("download"), press("Download")]);
    await press("Fork…");
    await confirm("Fork");
    await sees("box@2", main.locator(".tree li li"));
    await follow("Ledger");
    await sees("sandbox_fork");
    assert.equal((await page.getByText("not-for-acme").count()) > 0, given.seesAll);
  },

  async signIn() {
    for (const [token, outcome] of [["fp_wrong", "That token is not valid"], [given.token, "1 sandbox"]]) {
      await page.getByLabel("Token").fill(token);
      await press("Sign in", page);
      await sees(outcome, page);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await page.reload();
    await sees("1 sandbox");
  },
};

try {
  await page.goto(given.link);
  await scenes[given.scene]();
  console.log(JSON.stringify({ faults, timings }));
} catch (error) {
  console.error(faults, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}

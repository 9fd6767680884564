// Starts weir and Chromium for a test, and stops them after it.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before } = require("node:test");
const { chromium } = require("playwright-core");

const WEIR = path.join(__dirname, "../../build/weir");
const TIMEOUT_MS = 15_000;

let browser;

before(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--no-first-run", ...offline] });
});

after(() => browser?.close());

function printedAddress(weir) {
  return new Promise((resolve, reject) => {
    let printed = "";
    weir.stderr.on("data", (text) => {
      printed += text;
      const address = printed.match(/dashboard at (\S+)\n/)?.[1];
      if (address) resolve(address);
    });
    weir.on("error", reject).on("close", () => reject(new Error(`weir ended early: ${printed}`)));
  });
}

/** Console errors, uncaught exceptions and requests to anywhere but weir. */
function watchForProblems(page, address) {
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => {
    const url = new URL(request.url());
    if (url.protocol !== "data:" && url.origin !== new URL(address).origin) problems.push(`request to ${url}`);
  });
  return problems;
}

/** Runs `body(page, weir)` on the dashboard of a new weir, and fails on any problem that is not `expected`. */
async function withDashboard({ args, expected, ...pageOptions }, body) {
  const weir = spawn(WEIR, ["--listen", "127.0.0.1:0", ...args], {
    cwd: __dirname,
    stdio: ["ignore", "ignore", "pipe"],
  });
  let page;
  try {
    const address = await printedAddress(weir);
    page = await browser.newPage(pageOptions);
    page.setDefaultTimeout(TIMEOUT_MS);
    const problems = watchForProblems(page, address);
    await page.goto(address);
    await page.getByRole("status").getByText("Live").waitFor();
    await body(page, weir);
    assert.deepEqual(
      problems.filter((problem) => !expected?.test(problem)),
      [],
    );
  } finally {
    await page?.close();
    if (weir.kill("SIGKILL")) await once(weir, "exit");
  }
}

function storeWithFailedJobs(test) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "weir-browser-"));
  test.after(() => fs.rmSync(directory, { recursive: true }));
  const store = path.join(directory, "jobs.db");
  execFileSync(WEIR, ["failed_jobs.lua", store], { cwd: __dirname, stdio: "pipe" });
  return store;
}

function storedState(store, id) {
  const jobs = JSON.parse(execFileSync(WEIR, ["jobs", store, "list", "--json"], { encoding: "utf8" }));
  return jobs.find((job) => job.id === id).state;
}

module.exports = { withDashboard, storeWithFailedJobs, storedState };

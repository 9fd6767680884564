// Starts weir and Chromium for a test, and stops them after it. Also finds the parts of the page.
"use strict";

const assert = require("node:assert/strict");
const { execFile, execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before } = require("node:test");
const { promisify } = require("node:util");
const { chromium } = require("playwright-core");

const WEIR = path.join(__dirname, "../../build/weir");
const TIMEOUT_MS = 30_000;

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
      printed = (printed + text).slice(0, 4096);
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

async function stop(child) {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

/** Gives the process, whose `address` is that of its dashboard. It is stopped after the test. */
async function startWeir(test, args, { port = 0, token = "" } = {}) {
  const weir = spawn(WEIR, ["--listen", `127.0.0.1:${port}`, ...args], {
    cwd: __dirname,
    env: { ...process.env, WEIR_TOKEN: token },
    stdio: ["pipe", "ignore", "pipe"],
  });
  test.after(() => stop(weir));
  weir.address = await printedAddress(weir);
  return weir;
}

/** Runs `body(page)` on the dashboard at the address, and fails on any problem that is not `expected`. */
async function withPage(address, { expected, ...pageOptions }, body) {
  const context = await browser.newContext(pageOptions);
  try {
    context.setDefaultTimeout(TIMEOUT_MS);
    const page = await context.newPage();
    const problems = watchForProblems(page, address);
    await page.goto(address);
    await becomes(page.getByRole("status"), "Live");
    await body(page);
    assert.deepEqual(
      problems.filter((problem) => !expected?.test(problem)),
      [],
    );
  } finally {
    await context.close();
  }
}

/** Runs `body(page, weir)` on the dashboard of a new weir, at the `place` after its address. */
async function withDashboard(test, { args, place = "", token, ...options }, body) {
  const weir = await startWeir(test, args, { token });
  await withPage(weir.address + place, options, (page) => body(page, weir));
}

function scratchDirectory(test) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "weir-browser-"));
  test.after(() => fs.rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  return directory;
}

async function runWeir(...args) {
  return (await promisify(execFile)(WEIR, args, { cwd: __dirname, maxBuffer: Infinity })).stdout;
}

const PHONE = { viewport: { width: 375, height: 700 }, colorScheme: "dark" };
const FAILED_REQUEST = /Failed to load resource/;

const button = (page, name) => page.getByRole("button", { name, exact: true });
const link = (page, name) => page.getByRole("link", { name, exact: true });
const queueRow = (page, name) => page.locator("tr", { has: page.getByText(name, { exact: true }) });
const count = (page, queue, label) => queueRow(page, queue).locator(`[data-label="${label}"]`);
const figure = (page, label) => page.locator(`.figure[data-label="${label}"]`);
const overflow = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

/** Waits for an element in `locator` that has just this text, or matches this pattern. */
const becomes = (locator, text) =>
  locator
    .getByText(text instanceof RegExp ? text : String(text), { exact: true })
    .first()
    .waitFor();

async function changes(locator) {
  const before = await locator.textContent();
  await locator
    .page()
    .waitForFunction(([node, text]) => node.textContent !== text, [await locator.elementHandle(), before]);
}

/** Whether the middle of the element is on the screen, with nothing over it. */
const isInView = (locator) =>
  locator.evaluate((node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

module.exports = {
  PHONE,
  FAILED_REQUEST,
  startWeir,
  stop,
  runWeir,
  withPage,
  withDashboard,
  scratchDirectory,
  button,
  link,
  queueRow,
  count,
  figure,
  overflow,
  becomes,
  changes,
  isInView,
};

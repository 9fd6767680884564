"use strict";

const assert = require("node:assert/strict");
const { describe, test } = require("node:test");
const { withDashboard, storeWithFailedJobs, storedState } = require("./support");

const WORKSHOP = { args: ["workshop.lua"] };
const PHONE = { viewport: { width: 375, height: 700 }, colorScheme: "dark" };
const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

const button = (page, name) => page.getByRole("button", { name, exact: true });
const queueRow = (page, name) => page.locator("tr", { has: page.getByText(name, { exact: true }) });
const count = (page, queue, label) => queueRow(page, queue).locator(`[data-label="${label}"]`);
const failure = (page, name) => page.locator("#failures details", { hasText: name });
const overflow = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

const becomes = (locator, text) => locator.getByText(String(text), { exact: true }).waitFor();

async function changes(locator) {
  const before = await locator.textContent();
  await locator
    .page()
    .waitForFunction(([node, text]) => node.textContent !== text, [await locator.elementHandle(), before]);
}

const refreshes = (page) => changes(count(page, "steady", "Done"));

// Each has a weir of its own, and mostly waits for the next refresh.
describe("the dashboard", { concurrency: 3 }, () => {
  test("the figures, the charts and the timeline move", () =>
    withDashboard(WORKSHOP, async (page) => {
      await changes(page.locator('.figure[data-label="Done"] strong'));
      await page
        .locator("#charts")
        .getByText(/^[1-9][\d.]* done$/)
        .waitFor();
      assert.equal(await page.locator(".plot:has(canvas)").count(), 3);
      await page.locator('.bar[data-tone="running"]', { hasText: "linger 1" }).waitFor();
      await page.locator('.bar[data-tone="done"]', { hasText: "tick" }).first().waitFor();
    }));

  test("pausing stops a queue, and resuming starts it again", () =>
    withDashboard(WORKSHOP, async (page) => {
      await button(page, "Pause steady").click();
      await becomes(queueRow(page, "steady"), "paused");
      await becomes(count(page, "steady", "Running"), 0);
      const done = await count(page, "steady", "Done").textContent();
      await changes(page.locator("#clock"));
      assert.equal(await count(page, "steady", "Done").textContent(), done);
      await button(page, "Resume steady").click();
      await refreshes(page);
    }));

  test("a new limit survives a refresh while it is typed, and takes effect", () =>
    withDashboard(WORKSHOP, async (page) => {
      await becomes(count(page, "slow", "Running"), 1);
      const limit = page.getByLabel("Limit of slow", { exact: true });
      await limit.fill("4");
      await refreshes(page);
      await page.keyboard.press("Enter");
      await becomes(count(page, "slow", "Running"), 4);
      assert.equal(await limit.inputValue(), "4");
    }));

  test("a task or a queue is cancelled only once that is confirmed", () =>
    withDashboard(WORKSHOP, async (page) => {
      await button(page, "Cancel task linger 1").click();
      await button(page, "Yes, cancel it").click();
      await becomes(count(page, "slow", "Waiting"), 3);

      await button(page, "Cancel queue steady").click();
      await page.keyboard.press("Escape");
      await button(page, "Cancel queue steady").click();
      await button(page, "No, keep it").click();

      await button(page, "Cancel queue slow").click();
      await button(page, "Yes, cancel it").click();
      await page.locator(".task", { hasText: "linger 5" }).waitFor({ state: "detached" });
      await refreshes(page);
    }));

  test("a failure shows its traceback, which stays open and selected as others arrive", () =>
    withDashboard(WORKSHOP, async (page, weir) => {
      await failure(page, "press").locator("summary").click();
      const traceback = failure(page, "press").locator(".traceback");
      assert.match(await traceback.innerText(), /workshop\.lua:\d+: in \w+ 'jam'/);
      await traceback.selectText();
      weir.kill("SIGUSR2");
      await failure(page, "flood 60").waitFor();
      assert.match(await page.evaluate(() => String(getSelection())), /'jam'/);
      assert.ok(await traceback.isVisible());
    }));

  test("names and errors that hold HTML stay text", () =>
    withDashboard(WORKSHOP, async (page) => {
      for (const place of ["#queues .name", "#tasks .name", "#failures .name", ".error", ".bar title", ".node title"]) {
        await page.locator(place, { hasText: MARKUP }).first().waitFor({ state: "attached" });
      }
      assert.equal(await page.locator("img, b").count(), 0);
    }));

  test("a graph shows each node's state, to the right of what it needs", () =>
    withDashboard(WORKSHOP, async (page) => {
      const lefts = [];
      for (const title of ["fetch: done", "compile: running", "link: pending"]) {
        lefts.push((await page.locator(".node", { hasText: title }).boundingBox()).x);
      }
      assert.ok(lefts[0] < lefts[1] && lefts[1] < lefts[2], String(lefts));
      assert.equal(await page.locator(".edge").count(), 4);
    }));

  test("nothing overflows a phone's screen", () =>
    withDashboard({ ...WORKSHOP, ...PHONE }, async (page) => {
      await failure(page, "press").locator("summary").click();
      assert.equal(await overflow(page), 0);
    }));

  test("a busy server is asked again, and one that is gone leaves its last picture", () =>
    withDashboard({ ...WORKSHOP, expected: /Failed to load resource/ }, async (page, weir) => {
      await page.route("**/api/state", (route) => route.fulfill({ status: 503 }));
      await becomes(page.getByRole("status"), "Busy");
      await page.unrouteAll();
      await becomes(page.getByRole("status"), "Live");
      weir.kill("SIGINT");
      await page.getByText("The run has ended").waitFor();
      assert.ok(await button(page, "Pause steady").isDisabled());
    }));

  test("without the chart library, the page names its package and still works", () =>
    withDashboard(WORKSHOP, async (page) => {
      await page.addInitScript(() => Object.defineProperty(window, "Dygraph", { set() {} }));
      await page.reload();
      await page.getByText("libjs-dygraphs").waitFor();
      await refreshes(page);
    }));

  test("a store's failed jobs are shown, retried and cancelled, and its queue is paused", (t) => {
    const store = storeWithFailedJobs(t);
    return withDashboard({ args: ["jobs", store, "dashboard"], ...PHONE }, async (page) => {
      const job = page.locator(".job", { hasText: "no mailbox for <b>Ada</b>" });
      await job.locator("summary").click();
      assert.match(await job.locator(".traceback").innerText(), /failed_jobs\.lua:\d+/);
      assert.match(await job.locator("code").innerText(), /<b>Ada<\/b>/);
      assert.equal(await overflow(page), 0);

      await button(page, "Retry job 1").click();
      await button(page, "Cancel job 2").click();
      await button(page, "Yes, cancel it").click();
      await button(page, "Pause mail & more").click();
      await becomes(count(page, "mail & more", "Failed"), 0);
      await becomes(queueRow(page, "mail & more"), "paused");
      assert.deepEqual([storedState(store, 1), storedState(store, 2)], ["waiting", "cancelled"]);
    });
  });
});

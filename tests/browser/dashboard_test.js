// What the page shows of a run, and changes in it.
"use strict";

const assert = require("node:assert/strict");
const { describe, test } = require("node:test");
const {
  PHONE,
  withDashboard,
  button,
  link,
  queueRow,
  count,
  figure,
  overflow,
  becomes,
  changes,
  isInView,
} = require("./support");

const WORKSHOP = { args: ["workshop.lua"] };
const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

const scene = (name) => ({ args: ["scenes.lua", name] });
const failure = (page, name) => page.locator("#failures details", { hasText: name });
const refreshes = (page) => changes(count(page, "steady", "Done"));

// Each has a weir of its own, and mostly waits for the next refresh.
describe("the dashboard", { concurrency: 3 }, () => {
  test("the figures, the charts and the timeline move", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      await changes(page.locator('.figure[data-label="Done"] strong'));
      await page
        .locator("#charts")
        .getByText(/^[1-9][\d.]* done$/)
        .waitFor();
      assert.equal(await page.locator(".plot:has(canvas)").count(), 3);
      await page.locator('.bar[data-tone="running"]', { hasText: "linger 1" }).waitFor();
      await page.locator('.bar[data-tone="done"]', { hasText: "tick" }).first().waitFor();
    }));

  test("pausing stops a queue, and resuming starts it again", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      await button(page, "Pause steady").click();
      await becomes(queueRow(page, "steady"), "paused");
      await becomes(count(page, "steady", "Running"), 0);
      const done = await count(page, "steady", "Done").textContent();
      await changes(page.locator("#clock"));
      assert.equal(await count(page, "steady", "Done").textContent(), done);
      await button(page, "Resume steady").click();
      await refreshes(page);
    }));

  test("a new limit survives a refresh while it is typed, and takes effect", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      await becomes(count(page, "slow", "Running"), 1);
      const limit = page.getByLabel("Limit of slow", { exact: true });
      await limit.fill("4");
      await refreshes(page);
      await page.keyboard.press("Enter");
      await becomes(count(page, "slow", "Running"), 4);
      assert.equal(await limit.inputValue(), "4");
    }));

  test("a task or a queue is cancelled only once that is confirmed", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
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

  test("a failure shows its traceback, which stays open and selected as others arrive", (t) =>
    withDashboard(t, WORKSHOP, async (page, weir) => {
      await failure(page, "press").locator("summary").click();
      const traceback = failure(page, "press").locator(".traceback");
      assert.match(await traceback.innerText(), /workshop\.lua:\d+: in \w+ 'jam'/);
      await traceback.selectText();
      weir.kill("SIGUSR2");
      await failure(page, "flood 60").waitFor();
      assert.match(await page.evaluate(() => String(getSelection())), /'jam'/);
      assert.ok(await traceback.isVisible());
    }));

  test("names and errors that hold HTML stay text", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      for (const place of ["#queues .name", "#tasks .name", "#failures .name", ".error", ".bar title", ".node title"]) {
        await page.locator(place, { hasText: MARKUP }).first().waitFor({ state: "attached" });
      }
      assert.equal(await page.locator("img, b").count(), 0);
    }));

  test("a graph shows each node's state, to the right of what it needs", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      const lefts = [];
      for (const title of ["fetch: done", "compile: running", "link: pending"]) {
        lefts.push((await page.locator(".node", { hasText: title }).boundingBox()).x);
      }
      assert.ok(lefts[0] < lefts[1] && lefts[1] < lefts[2], String(lefts));
      assert.equal(await page.locator(".edge").count(), 4);
    }));

  test("nothing overflows a phone's screen", (t) =>
    withDashboard(t, { ...WORKSHOP, ...PHONE }, async (page) => {
      await failure(page, "press").locator("summary").click();
      assert.equal(await overflow(page), 0);
    }));

  test("without the chart library, the page names its package and still works", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      await page.addInitScript(() => Object.defineProperty(window, "Dygraph", { set() {} }));
      await page.reload();
      await page.getByText("libjs-dygraphs").waitFor();
      await refreshes(page);
    }));

  test("a limit that is only typed says so, and a limit can be lifted", (t) =>
    withDashboard(t, WORKSHOP, async (page) => {
      const limit = page.getByLabel("Limit of slow", { exact: true });
      await limit.fill("3");
      await limit.blur();
      await refreshes(page);
      await becomes(queueRow(page, "slow"), "not set: it is 1");
      await limit.press("Escape");
      assert.deepEqual([await limit.inputValue(), await page.locator(".draft").count()], ["1", 0]);
      await button(page, "Lift the limit of slow").click();
      await becomes(count(page, "slow", "Running"), 5);
      assert.equal(await limit.inputValue(), "");
    }));

  test("on a phone the queues are on the first screen, and each section has a link", (t) =>
    withDashboard(t, { ...WORKSHOP, ...PHONE }, async (page) => {
      assert.ok(await isInView(queueRow(page, "steady").locator(".name")));
      for (const name of ["Tasks", "Failures"]) {
        await link(page, name).click();
        await page.waitForFunction((id) => document.activeElement.id === id, name.toLowerCase());
        assert.ok(await isInView(page.getByRole("heading", { name, exact: true })), name);
      }
      const other = await page.context().newPage();
      await other.goto(page.url().replace("#failures", "#graphs"));
      await other.waitForFunction(() => document.activeElement.id === "graphs");
      assert.ok(await isInView(other.getByRole("heading", { name: "Graph" })));
    }));

  test("four nodes behind a failure are skipped, and only one has failed", (t) =>
    withDashboard(t, scene("skipped"), async (page) => {
      await becomes(page.locator("#graphs"), "4 skipped");
      await becomes(page.locator("#graphs"), "1 failed");
      assert.equal(await page.locator('.node[data-tone="failed"]').count(), 1);
      assert.equal(await page.locator('.node[data-tone="skipped"]').count(), 4);
      assert.equal(await count(page, "build", "Failed").textContent(), "14 skipped");
      await becomes(figure(page, "Failed"), 1);
      await becomes(page.locator("#failures header"), "1 failed · 4 skipped");
    }));

  test("a failure at node 230 of 251 is in view", (t) =>
    withDashboard(t, { ...scene("long_graph"), place: "#graphs" }, async (page) => {
      await becomes(page.locator("#graphs"), "21 skipped");
      await becomes(page.locator("#graphs"), "229 done");
      await becomes(page.locator("#graphs"), "Failed: n230");
      await link(page, "Graphs").click();
      assert.ok(await isInView(page.locator(".node", { hasText: "n230: failed" })));
    }));

  test("a stuck task among 120 comes first, is found by a filter, and is shown whole on a phone", (t) =>
    withDashboard(t, { ...scene("stuck"), ...PHONE }, async (page) => {
      await link(page, "120 running in fetch").click();
      await becomes(page.locator("#tasks"), /^Only: running · fetch/);
      await page.waitForFunction(() => document.querySelector(".task").textContent.includes("page-117"));
      await link(page, "Show all").click();
      await page.getByLabel("Filter the tasks").fill("SLOW UPSTREAM");
      await page.waitForFunction(() => document.querySelectorAll(".task").length === 1);
      assert.match(await page.locator(".task .doing").innerText(), /scenes\.lua:\d+, waits for an .* never comes$/);
      const isCut = (node) => [...node.querySelectorAll("*")].some((part) => part.scrollWidth > part.clientWidth + 1);
      assert.deepEqual([await page.locator(".task").evaluate(isCut), await overflow(page)], [false, 0]);
    }));

  test("the bound that holds a queue is named, with its figure and its share of the time", (t) =>
    withDashboard(t, scene("bounds"), async (page) => {
      for (const [bound, rest] of [
        ["limit", " 2"],
        ["key_limit", " 1"],
        ["rate", " 2/h"],
        ["key_rate", " 3/h"],
        ["quota", " 1,000 tokens/h, 59 min \\d+ s left"],
        ["retry_after", ", 9 min \\d+ s left"],
      ]) {
        for (const name of [`by ${bound}`, `stored by ${bound}`]) {
          await becomes(queueRow(page, name), new RegExp(`^held by ${bound}${rest}$`));
          await becomes(queueRow(page, name), new RegExp(`time: ${bound} \\d+%`));
        }
      }
      await becomes(queueRow(page, "unattended"), "no worker");
    }));

  test("45 failures at once are counted in groups, and their closed queue stays", (t) =>
    withDashboard(t, scene("burst"), async (page) => {
      await becomes(queueRow(page, "import"), "closed");
      await link(page, "45 failed in import").click();
      await becomes(failure(page, "status 503"), "30 ×");
      await becomes(failure(page, "status 404"), "10 ×");
      await becomes(failure(page, "no mailbox for"), "5 ×");
      await failure(page, "status 503").locator("summary").click();
      await failure(page, "status 503").locator("li").nth(29).waitFor();
      assert.doesNotMatch(await page.content(), /hunter2/);
    }));

  test("cancelling a task of a map comes with a warning, and main cannot be cancelled", (t) =>
    withDashboard(t, scene("map"), async (page) => {
      await button(page, "Cancel task resize (1)").click();
      await becomes(page.getByRole("dialog"), /a map, which will raise/);
      await page.keyboard.press("Escape");
      await button(page, "Cancel task alone").click();
      await becomes(page.getByRole("dialog"), /Whatever awaits it/);
      const main = page.locator(".task", { has: page.getByText("main", { exact: true }) });
      assert.deepEqual([await main.count(), await main.locator("button").count()], [1, 0]);
    }));
});

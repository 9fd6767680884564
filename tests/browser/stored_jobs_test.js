// What the page shows of stored jobs, and changes in them.
"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const { describe, test } = require("node:test");
const {
  PHONE,
  FAILED_REQUEST,
  runWeir,
  withDashboard,
  scratchDirectory,
  button,
  link,
  queueRow,
  count,
  figure,
  overflow,
  becomes,
} = require("./support");

const MAIL = "mail & more";

async function filledStore(t, ...filling) {
  const store = path.join(scratchDirectory(t), "jobs.db");
  await runWeir("fill_store.lua", store, ...filling);
  return store;
}

const served = (store, options) => ({ args: ["jobs", store, "dashboard"], ...options });
const fact = (page, label) => page.locator(`.facts [data-label="${label}"]`);
const group = (page, text) => page.locator(".job-group", { hasText: text });
const listed = async (page) => (await page.locator(".job .name").allTextContents()).map((name) => parseInt(name));

async function idsIn(store, state) {
  const jobs = JSON.parse(await runWeir("jobs", store, "list", "--json", "--limit", "all", "--state", state));
  return jobs.map(({ id }) => id);
}

async function search(page, text, field, summary) {
  await page.getByRole("combobox", { name: "In" }).selectOption({ label: field });
  await page.getByRole("searchbox", { name: "Search" }).fill(text);
  await page.keyboard.press("Enter");
  await becomes(page.locator("#listing"), summary);
  return listed(page);
}

describe("stored jobs on the dashboard", { concurrency: 3 }, () => {
  test("300 failed jobs are paged, and found by id, argument or error", async (t) =>
    withDashboard(t, served(await filledStore(t, "failures")), async (page) => {
      await link(page, `300 failed in ${MAIL}`).click();
      const seen = [];
      for (let first = 1; first < 300; first += 50) {
        await becomes(page.locator("#listing"), new RegExp(`^Jobs ${first}–${first + 49}\\b`));
        seen.push(...(await listed(page)));
        if (first < 251) await button(page, "Next").first().click();
      }
      assert.deepEqual(
        seen,
        Array.from({ length: 300 }, (_, index) => 300 - index),
      );
      await becomes(page.locator("#listing"), "Jobs 251–300 of 300");
      await button(page, "Previous").last().click();
      await becomes(page.locator("#listing"), /^Jobs 201–250/);

      assert.deepEqual(await search(page, "17", "id", "Jobs 1–1 of 1"), [17]);
      assert.deepEqual((await search(page, "DISK", "error", "Jobs 1–30 of 30")).at(-1), 271);
      assert.deepEqual(await search(page, "user283@", "argument", "Jobs 1–1 of 1"), [283]);
      assert.deepEqual((await search(page, "123", "anywhere", "Jobs 1–1 of 1"))[0], 123);
      assert.doesNotMatch(await page.content(), /hunter2/);
      assert.deepEqual(await search(page, "hunter2", "anywhere", "No job is found."), []);
    }));

  test("failed jobs are grouped by their error, and a group is retried whole", async (t) => {
    const store = await filledStore(t, "failures");
    await withDashboard(t, served(store, PHONE), async (page) => {
      await figure(page, "Failed").click();
      await becomes(group(page, "no mailbox for"), 200);
      await becomes(group(page, "the disk is full"), 30);
      assert.deepEqual([await page.locator("b").count(), await overflow(page)], [0, 0]);
      await group(page, "status 503").getByRole("link").click();
      await becomes(page.locator("#listing"), /^Jobs 1–50/);
      assert.equal((await listed(page))[0], 270);

      await page.goBack();
      await group(page, "no mailbox for").getByRole("button").click();
      await becomes(page.getByRole("dialog"), "Retry 200 jobs?");
      await button(page, "Yes, retry them").click();
      await becomes(page.locator("#toast"), "Retried 200 jobs.");
      const waiting = await idsIn(store, "waiting");
      assert.deepEqual([waiting.length, Math.max(...waiting)], [200, 200]);
    });
  });

  test("two clicks on Retry, 350 ms apart, retry one job", async (t) => {
    const store = await filledStore(t, "failures");
    await withDashboard(t, served(store, { place: "#jobs?state=failed" }), async (page) => {
      const retry = button(page, `Retry job 299 of ${MAIL}`);
      const box = await retry.boundingBox();
      await page.mouse.click(box.x + 9, box.y + 9);
      await page.waitForTimeout(350);
      await page.mouse.click(box.x + 9, box.y + 9);
      await becomes(page.locator("#toast"), `Retried job 299 of ${MAIL}.`);
      await becomes(page.locator(".job", { has: retry }), "retried");
      await becomes(page.locator(".tabs [aria-current=page]"), 299);
      assert.deepEqual([await retry.boundingBox(), await idsIn(store, "waiting")], [box, [299]]);
    });
  });

  test("a count leads to its jobs, and a job is shown whole, cancelled, retried and sent an event", async (t) => {
    const store = await filledStore(t, "workflow");
    await withDashboard(t, served(store, { ...PHONE, expected: FAILED_REQUEST }), async (page) => {
      await link(page, "1 done in orders").click();
      await link(page, "2 check").click();
      await becomes(fact(page, "Results"), "[42]");
      await link(page, "Queues").click();
      await link(page, "2 waiting in orders").click();
      await link(page, "1 check").click();
      await becomes(fact(page, "Waits for"), "the event 'approval'");
      const text = await fact(page, "Arguments").innerText();
      for (const part of [`${"long ".repeat(5000)}<b>end</b>`, "9007199254740993", '"token": "***"']) {
        assert.ok(text.includes(part), part.slice(0, 20));
      }
      assert.deepEqual(await fact(page, "Steps").locator(".badge").allTextContents(), ["check", "order"]);
      await becomes(fact(page, "History"), '["payment 7"]');
      await becomes(fact(page, "Progress"), '{"packed":2}');
      assert.deepEqual([await page.locator("b").count(), await overflow(page)], [0, 0]);

      await link(page, "job 3 of orders").click();
      await becomes(fact(page, "Error"), /no label for books/);
      await becomes(fact(page, "Traceback"), /fill_store\.lua:\d+/);
      await button(page, "Retry job 3 of orders").click();
      await becomes(page.locator("#job header"), "waiting");
      await button(page, "Cancel job 3 of orders").click();
      await button(page, "Yes, cancel it").click();
      await becomes(page.locator("#job header"), "cancelled");

      await link(page, "job 1 of orders").click();
      await fact(page, "Waits for").waitFor();
      await page.getByLabel("Value as JSON").fill("{ by: Ada }");
      await button(page, "Send").click();
      await becomes(page.locator("#toast"), /^the event's value is not JSON: .*column/);
      await page.getByLabel("Value as JSON").fill('{"by": "Ada"}');
      await button(page, "Send").click();
      await becomes(page.locator("#toast"), "Sent the event 'approval' to job 1.");
      await runWeir("fill_store.lua", store, "approval");
      await becomes(fact(page, "Results"), '[{"by":"Ada"}]');
    });
  });

  test("a running job is listed, and stops when it is cancelled", (t) =>
    withDashboard(t, { args: ["scenes.lua", "bounds"] }, async (page) => {
      await link(page, "1 running in stored by key_limit").click();
      await page.locator(".job").getByRole("button", { name: "Cancel" }).click();
      await button(page, "Yes, cancel it").click();
      await link(page, "Stored queues").click();
      await becomes(count(page, "stored by key_limit", "Cancelled"), 1);

      await link(page, "1 running in worker of stored by rate").click();
      await becomes(page.locator("#tasks .note"), "1 · longest-running first");
      await page.locator(".task button").click();
      await becomes(page.getByRole("dialog"), /a stored job, which will end as cancelled/);
      await button(page, "Yes, cancel it").click();
      await becomes(count(page, "stored by rate", "Cancelled"), 1);
    }));

  test("all of 57 queues are listed and counted", async (t) =>
    withDashboard(t, served(await filledStore(t, "queues", "57")), async (page) => {
      await becomes(figure(page, "Waiting"), 114);
      assert.equal(await page.locator("tbody tr").count(), 57);
    }));

  test("of too many queues to list, the page says so, counts all and finds any", async (t) =>
    withDashboard(t, served(await filledStore(t, "queues", "230")), async (page) => {
      await becomes(figure(page, "Waiting"), 460);
      await becomes(page.locator("#stores header"), /230 queues · the 200 with/);
      await page.getByLabel("Filter the queues").fill("-229");
      await queueRow(page, "tenant-229").waitFor();
      await becomes(figure(page, "Waiting"), 460);
    }));

  test("the keyboard gets to a stored job in a few presses, however busy the run is", async (t) => {
    const store = await filledStore(t, "failures");
    await withDashboard(t, { args: ["scenes.lua", "crowd", store] }, async (page) => {
      async function tabTo(target, most) {
        await target.waitFor();
        for (let presses = 0; !(await target.evaluate((node) => node === document.activeElement)); presses++) {
          assert.ok(presses < most, `over ${most} presses`);
          await page.keyboard.press("Tab");
        }
        await page.keyboard.press("Enter");
      }
      await tabTo(link(page, "Stored jobs"), 3);
      await tabTo(button(page, `Retry job 300 of ${MAIL}`), 22);
      await becomes(page.locator("#toast"), `Retried job 300 of ${MAIL}.`);
      assert.match(await page.evaluate(() => document.activeElement.ariaLabel), /^Retry job 300/);
    });
  });
});

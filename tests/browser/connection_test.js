// What the page says when a run ends or restarts or cannot be reached, and how it works behind a proxy.
"use strict";

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { describe, test } = require("node:test");
const {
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
  becomes,
} = require("./support");

const scene = (name) => ({ args: ["scenes.lua", name], expected: FAILED_REQUEST });
const statusBecomes = (page, label) => becomes(page.getByRole("status"), label);

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Serves weir under /ops/weir/ with nginx's defaults, behind a password. Gives the dashboard's address there. */
async function startProxy(t, weir) {
  const [directory, port, upstream] = [scratchDirectory(t), await freePort(), new URL(weir.address)];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  fs.writeFileSync(path.join(directory, "users"), "ada:{PLAIN}open sesame\n");
  fs.writeFileSync(
    path.join(directory, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}
    http {
      access_log off; ${temporary.join(" ")}
      server {
        listen 127.0.0.1:${port};
        location /ops/weir/ { proxy_pass ${upstream.origin}/; auth_basic weir; auth_basic_user_file users; }
      }
    }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-e", "stderr", "-p", directory, "-c", "nginx.conf"], { env });
  t.after(() => stop(nginx));
  await new Promise((resolve, reject) => {
    nginx.stderr.on("data", (text) => String(text).includes("getrlimit") && resolve()); // it is listening by then
    nginx.on("error", reject).on("exit", () => reject(new Error("nginx has ended")));
  });
  return `http://127.0.0.1:${port}/ops/weir/${upstream.search}`;
}

describe("the dashboard's connection", { concurrency: 3 }, () => {
  test("a node that fails and ends the run is in the last state, in each of seven tabs", (t) =>
    withDashboard(t, scene("fatal_graph"), async (first, weir) => {
      for (let tabs = 1; tabs < 7; tabs++) {
        const page = await first.context().newPage();
        await page.goto(weir.address);
        await becomes(page.locator("#graphs"), "1 running");
      }
      weir.stdin.write("\n");
      for (const page of first.context().pages()) {
        await statusBecomes(page, "Failed");
        await becomes(page.locator("#notice"), /^The run failed at .*, with exit status 1\./);
        await becomes(page.locator("#graphs"), "Failed: compile");
        await becomes(page.locator("#failures"), /the compiler crashed/);
      }
    }));

  test("a run that succeeds says so, and so does the one that takes its place", (t) =>
    withDashboard(t, { ...scene("success"), token: "chosen +&é" }, async (page, weir) => {
      const place = { port: new URL(weir.address).port, token: "chosen +&é" };
      await becomes(queueRow(page, "build"), "running");
      weir.stdin.write("\n");
      await Promise.all([statusBecomes(page, "Succeeded"), once(weir, "exit")]);
      await becomes(queueRow(page, "build").locator('[data-label="Done"]'), 1);

      const second = await startWeir(t, scene("blocking").args, place);
      await becomes(page.locator("#notice"), /^The run has restarted\./);
      await statusBecomes(page, "Live");
      await button(page, "Dismiss").click();
      await page.locator("#notice").waitFor({ state: "hidden" });

      await stop(second);
      await statusBecomes(page, "Reconnecting");
      await startWeir(t, scene("blocking").args, { port: place.port });
      await becomes(page.locator("#notice"), /^The run has restarted with another token\./);
    }));

  test("the page comes back after being offline, a held loop and a busy server", (t) =>
    withDashboard(t, scene("blocking"), async (page, weir) => {
      await page.context().setOffline(true);
      await statusBecomes(page, "Reconnecting");
      assert.ok(await button(page, "Pause steady").isDisabled());
      await page.context().setOffline(false);
      await statusBecomes(page, "Live");

      weir.kill("SIGUSR2");
      await statusBecomes(page, "Not answering");
      weir.stdin.write("\n");
      await statusBecomes(page, "Live");

      await page.route("**/api/state", (route) => route.fulfill({ status: 503 }));
      await statusBecomes(page, "Busy");
      await page.unrouteAll();
      await button(page, "Pause steady").click();
      await becomes(queueRow(page, "steady"), "paused");

      weir.kill("SIGINT");
      await statusBecomes(page, "Stopped");
      assert.ok(await button(page, "Resume steady").isDisabled());
    }));

  test("it all works through nginx, under a prefix and behind a password", async (t) => {
    const store = path.join(scratchDirectory(t), "jobs.db");
    await runWeir("fill_store.lua", store, "failures");
    const weir = await startWeir(t, ["scenes.lua", "crowd", store]);
    const options = { httpCredentials: { username: "ada", password: "open sesame" }, expected: FAILED_REQUEST };
    await withPage(await startProxy(t, weir), options, async (page) => {
      await button(page, "Pause mail & more").click();
      await becomes(queueRow(page, "mail & more"), "paused");
      await link(page, "300 failed in mail & more").click();
      await link(page, "300 send").click();
      await page.reload();
      await button(page, "Retry job 300 of mail & more").click();
      await becomes(page.locator("#job header"), "waiting");
      assert.match(page.url(), /\/ops\/weir\/\?token=\w+#job\?/);
      weir.kill("SIGINT");
      await statusBecomes(page, "Stopped");
    });
  });
});

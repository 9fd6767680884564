// Uses the Node client against the server at a URL, with a token. The first push meets a lost answer.
"use strict";

const { isDeepStrictEqual } = require("node:util");
const { Client } = require("../../examples/clients/weir_client.js");

async function main() {
  const weir = new Client(process.argv[2], process.argv[3]);
  const realFetch = fetch;
  globalThis.fetch = async (...given) => {
    globalThis.fetch = realFetch;
    await (await realFetch(...given)).text();
    throw new TypeError("fetch failed");
  };
  console.log(`[${await weir.results(await weir.push("q", "add", [20, 22], { retry: 2, key: null }))}]`);
  const values = [null, 2n ** 63n - 1n, -(2n ** 63n), 0.1, [], {}, 'é "9223372036854775807" \\', { password: [null] }];
  console.log(isDeepStrictEqual(await weir.results(await weir.push("q", "echo", values)), values));
  const job = await weir.push("q", "listen", ["paid/late"]);
  const sent = [await weir.send(job, "paid/late", 7, "a b"), await weir.send(job, "paid/late", 8, "a b")];
  console.log(...sent, `[${await weir.results(job)}]`);
  console.log((await weir.cancel(await weir.push("q", "echo", [], { delay: "1h" }))).state);
  await weir
    .results(await weir.push("q", "fail", ["no luck"]))
    .catch((error) => console.log(error.message, error.job.kind));
  await weir.push("typo", "echo").catch((error) => console.log(error.status));
}

main();

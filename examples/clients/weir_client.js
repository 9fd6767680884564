// A client of `weir jobs STORE serve`, for Node 18 or later. It needs no package: copy it into your project.
//
//   const weir = new Client("http://127.0.0.1:8080", process.env.WEIR_TOKEN);
//   const job = await weir.push("math", "add", [20, 22], { retry: 2 });
//   console.log(await weir.results(job)); // [ 42 ]
"use strict";

const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");

const WAIT = 30; // seconds of one request; proxies end longer ones

// A Number holds 53 bits, so larger integers are BigInts. They pass through JSON's functions as marked strings.
const MARK = randomUUID();

function encode(value) {
  const text = JSON.stringify(value, (_, each) => (typeof each === "bigint" ? MARK + each : each));
  return text.replace(new RegExp(`"${MARK}(-?\\d+)"`, "g"), "$1");
}

function decode(text) {
  const isLarge = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isLarge(token) ? `"${MARK}${token}"` : token;
  });
  return JSON.parse(marked, (_, each) =>
    typeof each === "string" && each.startsWith(MARK) ? BigInt(each.slice(MARK.length)) : each,
  );
}

class Client {
  // A request is repeated for `patience` seconds while the server is away or the queue is full.
  constructor(url, token, patience = 60) {
    Object.assign(this, { url: url.replace(/\/$/, ""), token, patience });
  }

  push(queue, job, args = [], options = {}) {
    const key = options.replace ? undefined : randomUUID();
    return this.#call("POST", [queue, "jobs"], {}, { job, arguments: args, ...options }, key);
  }

  get(job, wait = 0) {
    return this.#call("GET", [job.queue, "jobs", job.id], { job_token: job.token, wait });
  }

  cancel(job) {
    return this.#call("DELETE", [job.queue, "jobs", job.id], { job_token: job.token });
  }

  // Gives false if the job has had an event with that `unique`.
  async send(job, name, value = true, unique = undefined) {
    const path = [job.queue, "jobs", job.id, "events", name];
    return (await this.#call("POST", path, { job_token: job.token, unique }, value, randomUUID())).sent;
  }

  // Waits for the job's end. If it has failed or is cancelled, this throws an error that has the `job`.
  async results(job) {
    while (!["done", "failed", "cancelled"].includes(job.state)) job = await this.get(job, WAIT);
    if (job.results) return job.results;
    throw Object.assign(new Error(job.omitted?.results ?? job.error ?? job.state), { job });
  }

  // A refusal is thrown as an error that has the `status`.
  async #call(method, path, query, value, key) {
    const given = new URLSearchParams(Object.entries(query).filter(([, each]) => each !== undefined));
    const url = `${this.url}/v1/queues/${path.map(encodeURIComponent).join("/")}?${given}`;
    const headers = { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" };
    if (key) headers["Idempotency-Key"] = key;
    const body = method === "POST" ? encode(value) : undefined;
    for (let deadline; ; await sleep(1000)) {
      try {
        const signal = AbortSignal.timeout(((query.wait ?? 0) + 60) * 1000);
        const response = await fetch(url, { method, headers, body, signal });
        const text = await response.text();
        if (response.ok) return decode(text);
        const isJson = response.headers.get("Content-Type") === "application/json";
        throw Object.assign(new Error(isJson ? decode(text).error : response.statusText), { status: response.status });
      } catch (error) {
        const mayRepeat = error.status === 429 || ([undefined, 502, 503, 504].includes(error.status) && (key || !body));
        deadline ??= Date.now() + this.patience * 1000;
        if (!mayRepeat || Date.now() >= deadline) throw error;
      }
    }
  }
}

module.exports = { Client };

// Talks to weir. Paths are relative to the page, so that a proxy can serve it under a prefix.
"use strict";

/** @typedef {Record<string, string | number | undefined>} Query */

const API_PATH = `${location.pathname.replace(/\/?$/, "/")}api/`;

/**
 * Leaves out what is undefined or empty. It is not URLSearchParams, whose "+" for a space is a convention of forms only.
 * @param {string} path
 * @param {Query} query
 */
function withQuery(path, query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/**
 * The token has a header of its own, which leaves `Authorization` to a proxy that asks for a password.
 * @param {string} path
 * @param {Query} [query]
 * @param {RequestInit} [options]
 */
function callServer(path, query = {}, options = {}) {
  const headers = { "X-Weir-Token": encodeURIComponent(new URLSearchParams(location.search).get("token") ?? "") };
  return fetch(location.origin + withQuery(API_PATH + path, query), { ...options, headers, cache: "no-store" });
}

/**
 * Gives the answer's value, if it has one. It throws an error whose message is meant for the user.
 * @param {string} path
 * @param {Query} [query]
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function askServer(path, query, options) {
  const response = await callServer(path, query, options).catch(() => {
    throw new Error("weir did not answer.");
  });
  if (response.ok) return response.status === 204 ? undefined : response.json();
  const isWeirs = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isWeirs ? (await response.text()).trim() : `weir did not answer (status ${response.status}).`);
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

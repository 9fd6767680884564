// Numbers as people read them.
"use strict";

const EXACT = new Intl.NumberFormat("en");
const ROUNDED = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TIME_OF_DAY = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DATE_AND_TIME = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {number} count */
function formatCount(count) {
  return EXACT.format(count);
}

/** @param {number} value */
function formatRounded(value) {
  return ROUNDED.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} perSecond */
function formatRate(perSecond) {
  if (perSecond >= 1) return `${formatRounded(perSecond)}/s`;
  return perSecond >= 1 / 60 ? `${formatRounded(perSecond * 60)}/min` : `${formatRounded(perSecond * 3600)}/h`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let power = 0;
  while (bytes / 1024 ** power >= 999.5 && power < units.length - 1) power++;
  return `${formatRounded(bytes / 1024 ** power)} ${units[power]}`;
}

/** @param {number} seconds */
function formatDuration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {number} seconds As a rate has it after its "/". */
function formatPeriod(seconds) {
  const units = Object.entries({ d: 86_400, h: 3600, min: 60 });
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["s", 1];
  return seconds === size ? unit : `${formatCount(seconds / size)}${unit}`;
}

/** @param {number} seconds For an axis, so round values only. */
function formatAgo(seconds) {
  if (seconds === 0) return "now";
  return seconds > 60 && seconds % 60 === 0 ? `−${seconds / 60} min` : `−${formatRounded(seconds)} s`;
}

/** @param {number} unixTime */
function formatTimeOfDay(unixTime) {
  return TIME_OF_DAY.format(unixTime * 1000);
}

/** @param {string} timestamp In ISO 8601. */
function formatDateAndTime(timestamp) {
  return DATE_AND_TIME.format(new Date(timestamp));
}

/** @param {number} share */
function formatPercent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/** @param {string} word */
function capitalized(word) {
  return word[0].toUpperCase() + word.slice(1);
}

const LONGEST_JSON_LINE = 80;

/**
 * Indents a long text. It does not parse it, since that would round a large integer.
 * @param {string} json With no space between its tokens.
 */
function formatJson(json) {
  if (json.length <= LONGEST_JSON_LINE) return json;
  let [depth, isInString] = [0, false];
  return json.replace(/\\.|\[\]|\{\}|["[\]{},:]/g, (token) => {
    if (token === '"') isInString = !isInString;
    if (isInString || token === '"' || token.length > 1) return token;
    if (token === ":") return ": ";
    if (token === "]" || token === "}") return `\n${"  ".repeat(--depth)}${token}`;
    return `${token}\n${"  ".repeat(token === "," ? depth : ++depth)}`;
  });
}

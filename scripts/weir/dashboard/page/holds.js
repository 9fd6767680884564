// Says what holds a queue back, now and over time.
"use strict";

const LEAST_SHARE_SHOWN = 0.005;

/** @type {Partial<Record<Hold, string>>} Those that are not called as the option is. */
const HOLD_NAMES = {
  producer: "no backlog",
  other: "delays or needs",
  pause: "paused",
  no_worker: "no worker",
  workers: "workers busy",
  handler: "no handler",
};

/** @param {Bound & { limit?: number }} bound */
function boundFigure({ held_by, limit, rate, key_limit, key_rate, quota, max_bytes }) {
  if (held_by === "limit") return limit !== undefined && formatCount(limit);
  if (held_by === "rate") return rate !== undefined && formatRate(rate);
  if (quota) return `${formatCount(quota.amount)}${quota.name ? ` ${quota.name}` : ""}/${formatPeriod(quota.period)}`;
  if (key_rate !== undefined) return formatRate(key_rate);
  if (max_bytes !== undefined) return formatBytes(max_bytes);
  return key_limit !== undefined && formatCount(key_limit);
}

/**
 * @param {Counts & { paused: boolean, limit?: number, closed?: boolean }} queue
 * @param {Bound} [bound]
 */
function queueStatus({ paused, running, waiting, limit, closed }, bound = {}) {
  const { held_by, opens_in, max_bytes } = bound;
  if (paused) return badge("retry", "paused");
  if (running + waiting === 0) return badge("cancelled", closed ? "closed" : "idle");
  if (!held_by || held_by === "producer" || held_by === "other" || held_by === "pause") {
    return running > 0 ? badge("running", "running") : badge("waiting", "waiting");
  }
  if (held_by === "no_worker") return badge("failed", "no worker");
  if (held_by === "handler") return badge("failed", "no worker has the handler");
  if (held_by === "workers") return badge("waiting", "all workers are busy");
  const name = max_bytes === undefined ? held_by : "max_bytes";
  const named = ["held by", name, boundFigure({ ...bound, limit })].filter(Boolean).join(" ");
  return badge("waiting", opens_in === undefined ? named : `${named}, ${formatDuration(opens_in)} left`);
}

/**
 * The longest first.
 * @param {Partial<Record<Hold, number>>} [held] Seconds.
 */
function holdShares(held = {}) {
  const entries = /** @type {[Hold, number][]} */ (Object.entries(held));
  const whole = entries.reduce((sum, [, seconds]) => sum + seconds, 0);
  const shares = entries
    .filter(([, seconds]) => seconds > whole * LEAST_SHARE_SHOWN)
    .sort(([, a], [, b]) => b - a)
    .map(([hold, seconds]) => `${HOLD_NAMES[hold] ?? hold} ${Math.round((100 * seconds) / whole)}%`);
  return shares.length > 0 && `time: ${shares.join(", ")}`;
}

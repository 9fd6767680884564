// What `GET /api/state` answers. It is between weir and its own page, and may change with any release.
// Times are seconds: `now`, `since`, `from` and `to` since the run's start, and `time` Unix time.

type Outcome = "done" | "failed" | "cancelled";
type Hold = "limit" | "rate" | "memory" | "producer" | "pause" | "other";

interface Counts {
  waiting: number;
  running: number;
  done: number;
  failed: number;
  cancelled: number;
  retried: number;
}

/** Takes `POST /api/queues/ID/pause`, `resume`, `cancel` and `limit?value=N`. */
interface Queue extends Counts {
  id: number;
  name: string;
  bytes: number;
  paused: boolean;
  /** These two are absent if there is no bound. */
  limit?: number;
  rate?: number;
  /** How many tasks there will have been in the end, if that is known. */
  total?: number;
  held_by?: Hold;
}

interface Histogram {
  count: number;
  p50: number;
  p90: number;
  p99: number;
  max: number;
}

/** Of all queues that have had one name, gone ones too. "(spawned)" has the tasks that are in no queue. */
interface Total extends Counts {
  name: string;
  wait: Histogram;
  run: Histogram;
  held: Record<Hold, number>;
}

/** One each second. `done` and `failed` count from the start. */
interface Sample {
  now: number;
  done: number;
  failed: number;
  running: number;
  waiting: number;
  used: number;
  resident: number;
}

/** Unfinished; the running ones first. Takes `POST /api/tasks/ID/cancel`. */
interface Task {
  id: number;
  name: string;
  argument?: string;
  queue?: string;
  state: "waiting" | "running";
  attempts: number;
  since: number;
  /** Such as "at crawl.lua:12, waits for an HTTP response". */
  doing: string;
}

/** An attempt that has ended. */
interface Span {
  id: number;
  name: string;
  queue?: string;
  from: number;
  to: number;
  outcome: Outcome | "retry";
}

interface Failure {
  id: number;
  /** With its first argument. */
  name: string;
  queue?: string;
  time: number;
  attempts: number;
  error: string;
  traceback?: string;
}

interface Graph {
  id: number;
  queue: string;
  ended: boolean;
  /** How many nodes it has; `nodes` has up to 200 of them, and `needs` names only those. */
  size: number;
  /** "pending": its needs have not all ended. */
  nodes: { name: string; needs: string[]; state: "pending" | "waiting" | "running" | Outcome }[];
}

/** Takes `POST /api/stores/ID/retry?queue=NAME&job=ID`, and `cancel` likewise. */
interface StoredJob {
  id: number;
  name: string;
  steps: string[];
  step: number;
  /** As JSON text, abridged. */
  arguments: string;
  attempts: number;
  ended?: string;
  error?: string;
  traceback?: string;
}

/** Takes `POST /api/stores/ID/pause?queue=NAME`, and `resume` likewise. */
interface StoredQueue extends Counts {
  name: string;
  paused: boolean;
  limit?: number;
  /** The latest 20. */
  failures: StoredJob[];
}

/** Changes to a store are answered with 202, and show in a later state. */
interface Store {
  id: number;
  address: string;
  /** Why the last look or change failed. */
  problem?: string;
  queues: StoredQueue[];
}

interface State {
  /** The script, or the store. */
  title: string;
  /** True under `weir jobs STORE dashboard`, where only `stores` is of interest. */
  store_only: boolean;
  now: number;
  time: number;
  stopping: boolean;
  lag: number;
  memory: { used: number; cap: number; resident: number; peak: number };
  /** Up to 100: the busy ones, and the latest of each name. */
  queues: Queue[];
  totals: Total[];
  /** The last ten minutes. */
  history: Sample[];
  /** Up to 100. */
  tasks: Task[];
  /** The latest 600. With over 200 a second they are a sample, and `sampled` is true. */
  spans: Span[];
  sampled: boolean;
  /** The latest 50, latest first. */
  failures: Failure[];
  graphs: Graph[];
  stores: Store[];
}

// What the routes under `/api` answer. It is between weir and its own page, and may change with any release.
// Times are seconds: `now`, `since`, `from` and `to` since the run's start, and `time` Unix time.

type Outcome = "done" | "failed" | "cancelled";
type StoredState = "waiting" | "running" | Outcome;

/** The last three are for stored queues only. */
type Hold =
  | "limit"
  | "key_limit"
  | "rate"
  | "key_rate"
  | "quota"
  | "retry_after"
  | "memory"
  | "producer"
  | "pause"
  | "other"
  | "no_worker"
  | "workers"
  | "handler";

/** What holds a queue back, and the figures of that bound. */
interface Bound {
  held_by?: Hold;
  opens_in?: number;
  rate?: number;
  key_limit?: number;
  key_rate?: number;
  quota?: { name: string | false; amount: number; period: number };
  max_bytes?: number;
}

interface Counts {
  waiting: number;
  running: number;
  done: number;
  failed: number;
  cancelled: number;
  retried: number;
  /** Those of the failed that never began, since a task that they needed had failed. */
  skipped?: number;
}

/** Takes `POST /api/queues/ID/pause`, `resume`, `cancel` and `limit?value=N`, where N may be `none`. */
interface Queue extends Counts, Bound {
  id: number;
  name: string;
  bytes: number;
  paused: boolean;
  closed: boolean;
  skipped: number;
  /** Absent if there is none. */
  limit?: number;
  /** How many tasks there will have been in the end, if that is known. */
  total?: number;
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
  skipped: number;
  held: Partial<Record<Hold, number>>;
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

/** Unfinished; the longest-running first. Takes `POST /api/tasks/ID/cancel`. */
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
  /** The call that waits for it. */
  part_of?: "map" | "each" | "graph" | "all" | "race" | "work";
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

/** Failures of one queue whose errors are alike. */
interface FailureGroup {
  id: number;
  kind: "failed" | "skipped" | "cleanup";
  queue?: string;
  pattern: string;
  count: number;
  /** These two are those of the first. */
  error: string;
  traceback?: string;
  /** The latest 50, latest first. A name has the first argument, and an error is abridged. */
  examples: { id: number; name: string; time: number; attempts: number; error: string }[];
}

/** "pending": its needs have not all ended. */
type NodeState = "pending" | "waiting" | "running" | "skipped" | Outcome;

interface Graph {
  id: number;
  queue: string;
  ended: boolean;
  /** How many nodes it has; `nodes` has up to 200 of them, and `needs` names only those. */
  size: number;
  counts: Partial<Record<NodeState, number>>;
  nodes: { name: string; needs: string[]; state: NodeState }[];
}

/** Takes `POST /api/stores/ID/pause?queue=NAME`, and `resume` likewise. */
interface StoredQueue extends Counts {
  name: string;
  paused: boolean;
  limit?: number;
  delayed: number;
  blocked: number;
  suspended: number;
  oldest: number;
  bound?: Bound;
  /** Sampled, since the dashboard's start. */
  held_seconds: Partial<Record<Hold, number>>;
}

interface Store {
  id: number;
  address: string;
  /** Why the last look failed. */
  problem?: string;
  /** Of all its queues; `busy` and `paused` count queues. */
  totals: Counts & { busy: number; paused: number };
  queue_count: number;
  /** How many queues have `stored_text` in their names; `queues` has up to 200 of them. */
  matching: number;
  queues: StoredQueue[];
}

/** Times of stored jobs are in ISO 8601, and the script's values are JSON text. */
interface JobRow {
  id: number;
  queue: string;
  name: string;
  state: StoredState;
  attempts: number;
  /** These two are abridged in a list. */
  arguments: string;
  error?: string;
  pushed?: string;
  due?: string;
  ended?: string;
  suspended?: true;
}

/**
 * From `GET /api/stores/ID/job?queue=NAME&job=ID`. With the same query it takes a POST of `retry`, of `cancel`, and of
 * `send` with a `name` and the value as the body.
 */
interface StoredJob extends JobRow {
  steps: string[];
  step: number;
  key?: string;
  unique?: string;
  results?: string;
  progress?: string;
  traceback?: string;
  waits_for?: string;
  history?: { step: string; state: string; results?: string; error?: string; due?: string; children?: number }[];
  children?: { count: number; unfinished: number; jobs: { queue: string; id: number; state: StoredState }[] };
  parent?: { queue: string; id: number };
  errors?: { attempt: number; at?: string; error: string }[];
}

/** From `GET /api/stores/ID/jobs`, with any of `queue`, `state`, `text`, `field`, `pattern`, `most` and `cursor`. */
interface JobPage {
  jobs: JobRow[];
  searched: number;
  /** Where to go on, if there may be more. */
  cursor?: string;
}

interface JobGroup {
  pattern: string;
  count: number;
  /** When the latest of them failed, in Unix time. */
  latest: number;
}

/** From `GET /api/stores/ID/groups`, with any of `queue` and `cursor`. */
interface GroupPage {
  groups: JobGroup[];
  searched: number;
  cursor?: string;
}

/** From `POST /api/stores/ID/retry_group`, with the group's `pattern` and `latest`, and any of `queue` and `cursor`. */
interface GroupRetry {
  retried: number;
  /** Those whose undo jobs have begun. */
  refused: number;
  cursor?: string;
}

/**
 * From `GET /api/state`, with any of `task_text`, `task_queue`, `task_state` and `stored_text`. `GET /api/end` gives the
 * last one as weir exits, or 204 after a while.
 */
interface State {
  /** Differs for each process. A change that names another `run` is refused. */
  run: string;
  /** Only in the last state. */
  exit_status?: number;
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
  /** Those that match the query, if it has a filter. */
  found?: { tasks: Task[]; is_cut_short: boolean };
  /** The latest 600. With over 200 a second they are a sample, and `sampled` is true. */
  spans: Span[];
  sampled: boolean;
  /** Up to 50, newest first. */
  failures: FailureGroup[];
  graphs: Graph[];
  stores: Store[];
}

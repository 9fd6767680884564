---@meta
-- The layers behind weir.jobs. A client sends batches of requests to a backend, which runs the rules in
-- scripts/weir/jobs/rules on its storage, in one transaction. Times are in seconds, and `math.huge` is no bound.

---@class weir.Backend
---@field apply async fun(self: weir.Backend, batch: weir.StoreBatch): weir.StoreAnswer?, string?
---Gives the answer once it is committed; or nil, and perhaps the reason, if the store is away. It raises if trying again
---would not help.

---@class weir.StoreBatch
---@field requests weir.StoreRequest[]
---@field client? string without one, the requests must be safe to repeat
---@field number? integer grows with each batch of the client
---@field repeats? boolean it has requests that an earlier batch had too
---@field now? number stands in for the store's clock, except in leases
---@field asked_at? number on the clock of leases: when the backend first tried to get through
---@field stall? { from: number, to: number } the latest time in which it could not
---@field memos? table<string, weir.QueueMemo> by queue, for a store that may have lost data

---@class weir.QueueMemo
---@field settings weir.StoredSettings
---@field last_id integer the highest that the client has been given

---@class weir.StoreAnswer
---@field replies any[] one for each request
---@field changes table<string, weir.QueueChange> by queue
---@field clock number of leases
---@field stall? { from: number, to: number }

---What those who wait may want to know.
---@class weir.QueueChange
---@field work? true a worker that has found nothing may find something now
---@field stop? true a worker may have jobs to stop
---@field room? true
---@field empty? true
---@field ended? integer[]

---The fields of each `op` are those that its function in scripts/weir/jobs/rules reads.
---@class weir.StoreRequest
---@field op string
---@field queue? string a new name makes one
---@field serial? integer a request that comes again with the same one does not act twice
---@field [string] any

---@class weir.StoredSettings
---@field limit? number
---@field rate? number per second
---@field key_limit? number
---@field capacity? number
---@field keep? number

---A job to push. One with no options and the request's `head` is given as just its arguments.
---@class weir.NewJob
---@field arguments string
---@field head? string
---@field priority? integer of 32 bits
---@field front? boolean
---@field delay? number
---@field key? string
---@field unique? string

---@alias weir.JobState "ready"|"parked"|"delayed"|"running"|"cancelling"|"done"|"failed"|"cancelled"

---A job as the rules see it. `head`, `arguments` and outcomes are only bytes to them.
---@class weir.JobRow
---@field id integer
---@field token integer with the id, it tells the job from any other, even in a store that has lost data
---@field state weir.JobState
---@field head string its name, its plan and its next step
---@field arguments? string of that step; a job that is not small is loaded without them
---@field size integer of those
---@field priority integer
---@field rank integer with `turn`, its place in line
---@field turn integer
---@field pushed number
---@field since number when it could first have begun its next attempt
---@field attempts integer
---@field failures integer attempts that have failed
---@field losses integer workers that it has lost at this step
---@field at? number when it is due, or has ended
---@field worker? string
---@field key? string
---@field unique? string
---@field lane? string while it waits, if not every worker may take it; see rules/lanes.lua
---@field holds_key? true it counts against its key's limit

---@class weir.JobRecord: weir.JobRow as `get` and `list` give it
---@field state weir.StoredState
---@field outcome? string of the last attempt; none for a job that has failed by losing its workers

---@class weir.ClaimedJob
---@field id integer
---@field token integer
---@field head string
---@field arguments? string
---@field key? string
---@field attempts? integer with this one, unless it is the first
---@field failures? integer
---@field since number

---@class weir.JobReport
---@field id integer
---@field token integer
---@field state? "failed"|"cancelled"|"returned"|"lost" none if it is done
---@field outcome? string
---@field pause? number a failed job is tried again after this long
---@field hold? number its key, or else its queue, starts nothing for this long
---@field handlers? string that a returned job needs

---@class weir.Claim
---@field lost? true the worker's lease is gone: the reports are refused, and nothing else is set
---@field jobs weir.ClaimedJob[]
---@field now number
---@field unfinished integer in the whole queue
---@field wait? number until time alone may let it claim more
---@field held? { id: integer, token: integer, is_cancelled: true? }[] all its jobs, if it may be wrong about them
---@field unhandled? string[] the handlers that jobs are waiting for, and that it lacks
---@field is_stuck? true only such jobs are left
---@field given_up? { id: integer, head: string }[] jobs that have failed by losses, for it to print

---@class weir.QueueRow: weir.StoredSettings
---@field [string] any the fields of `new_state` in rules/batch.lua

---One transaction of a store. It stores and indexes, and decides nothing.
---@class weir.Storage
---@field clock number for leases; it need not be the time of day
---@field now number
---@field is_full? boolean it has room only for what drains it
---@field names fun(): string[] of the queues, sorted
---@field open fun(name: string): weir.Transaction
---@field recall fun(client: string, whole?: boolean): integer?, table? the number of its last batch, and its replies
---@field remember fun(client: string, number: integer, replies: table)

---One queue in that transaction. Each call sees the writes before it. A job that is passed in was loaded after the last
---change to it.
---@class weir.Transaction
---@field load_queue fun(): weir.QueueRow?
---@field save_queue fun(state: weir.QueueRow)
---@field last_id fun(): integer
---@field set_last_id fun(id: integer)
---@field insert fun(jobs: weir.JobRow[], are_plain?: boolean) see `transitions.is_plain`; ids and turns then count up
---@field load fun(ids: integer[]): (weir.JobRow|false)[]
---@field update fun(job: weir.JobRow) all but its head and arguments
---@field set_step fun(job: weir.JobRow, head: string, arguments: string) and its size
---@field remove fun(job: weir.JobRow)
---@field arguments fun(job: weir.JobRow): string
---@field outcome fun(job: weir.JobRow, most: number): string|false|nil false if it is longer than that
---@field set_outcome fun(job: weir.JobRow, bytes: string?)
---@field ready fun(lane: string, most: number): weir.JobRow[] in their order
---@field first_of_key fun(key: string): weir.JobRow? that is ready or parked
---@field count_holders fun(key: string): integer
---@field held_keys fun(): string[]
---@field held_by fun(worker: string): weir.JobRow[] by id
---@field count_held fun(worker: string): integer
---@field by_unique fun(name: string): weir.JobRow?
---@field by_time fun(state: string, by: number, most: integer): weir.JobRow[] delayed or ended by then, earliest first
---@field first_time fun(state: string): number
---@field list fun(state: weir.StoredState, most: integer, after?: { id: integer, at: number? }): weir.JobRow[]
---@field timer fun(kind: string, name: string): number?
---@field set_timer fun(kind: string, name: string, at: number?)
---@field due fun(kind: string, by: number, most: number): string[] earliest first
---@field first_timer fun(kind: string): number
---@field entry fun(kind: string, name: string): table?
---@field set_entry fun(kind: string, name: string, value: table?)

---What the rules work with during one batch.
---@class weir.QueueContext
---@field tx weir.Transaction
---@field state weir.QueueRow
---@field now number
---@field clock number of leases, which stands still while the store is held up
---@field is_virtual boolean
---@field is_full? boolean
---@field is_changed? boolean `state` is to be saved
---@field is_tidy? boolean
---@field has_news? boolean a job has become ready, and may not have been claimed
---@field was_waiting integer
---@field change weir.QueueChange

---@meta weir.core
-- What bindings/runtime/core.c gives to weir's own Lua. Scripts cannot require it.

---@alias weir.MemberState "done"|"failed"|"cancelled"|"drained"

---Tasks that are cancelled with the scope that opened it, and joined by `close` or the end of the attempt.
---@class weir.Group
---@field push async fun(self: weir.Group, tag: integer, job: weir.Job, ...): weir.Task into the group's queue
---@field spawn fun(self: weir.Group, tag: integer, job: weir.Job, ...): weir.Task it acts for the group's opener
---@field poll fun(self: weir.Group): weir.Task?, integer, weir.MemberState the next that has finished, and its tag
---@field next async fun(self: weir.Group): weir.Task?, integer, weir.MemberState waits while there are members
---@field promise fun(self: weir.Group, count: integer?) how many it will push, or nil if that is unknown
---@field close async fun(self: weir.Group, err?: any)

---@class weir.core
---@field virtual_time boolean
---@field full_sync boolean
---@field error_metatable table
---@field record_in fun(journal: weir.Journal)
---@field error_text fun(err: any): string
---@field rate fun(value: any, name: string): number per second, or raises
---@field is_inside fun(queue: weir.Queue): boolean the running task, or the one that it acts for, is in it
---@field group fun(queue?: weir.Queue, policy?: "until failure"|"until first"): weir.Group
---@field join async fun(task: weir.Task) waits for it without seeing a failure
---@field persist async fun(fn: async fun(), in_background?: boolean) calls it again after each lack of memory
---@field until_stop async fun(fn: function, ...): ... a drain cancels the call
---@field movable_timeout async fun(seconds: number, fn: async fun(set_time_left: fun(seconds: number))): ...
---@field listen fun(signal: string, job: weir.Job): weir.Task the job gets a function that waits for the signal
---@field bucket fun(rate: weir.Rate, burst?: number): fun(cost: number): number spends and gives 0, or the wait
---@field window fun(queue: weir.Queue): number its capacity plus its limit
---@field random fun(): number from 0 to below 1; follows --seed
---@field dismiss fun(failed: weir.Task) prints its failure, which then counts as seen
---@field raise_failed fun(failed: weir.Task[], results: table)
---@field raise_drained fun()
---@field check_cancelled fun()
---@field note_error fun(err: any): any a message handler that keeps the traceback for `rethrow`
---@field rethrow fun(err: any): any
---@field count_as_retry fun(err: any, pause: number) observers get the running task's coming failure as a retry
---@field acts_for_main fun(): boolean
---@field ending fun(task: weir.Task): weir.MemberState?, integer if it has ended: how, and how late among all tasks
---@field stop_error fun(queue: weir.Queue): table? its `closed` error, if a failure has stopped it
---@field is_task fun(value: any): boolean
---@field is_drain fun(err: any): boolean
---@field is_refusal fun(err: any): boolean kind `closed`, or a drain's `cancelled`
---@field count fun(value: any, name: string, least: integer): number a whole number or math.huge, or raises
---@field start_metering fun() from now on there are totals and events
---@field is_watched fun(): boolean since then
---@field start_ticking fun()
---@field want_events fun(names: table<string, true>)
---@field flush_events fun()
---@field note_needs fun(task: weir.Task, ids: integer[]) adds them to the event of its push, which has just been made
---@field poll fun(descriptor: integer, wanted: boolean) one descriptor in a run
---@field real_clock fun(): number
---@field count_failure fun() the exit status is then 1
---@field has_unseen fun(): boolean
---@field spawn_unwatched fun(job: weir.Job, ...): weir.Task it has no events, and may be spawned between tasks
---@field snapshot fun(most_tasks: integer): weir.Snapshot without memory and graphs
---@field find_queue fun(id: integer): weir.Queue?
---@field find_task fun(id: integer): weir.Task?
---@field screen_size fun(): integer, integer columns and rows; nothing if this run shows no progress
---@field screen_show fun(lines: string)
---@field screen_lend fun(change: integer) 1 while a child has the terminal, then -1
local core = {}

---As weir.suspend. A "background" wait neither keeps the process alive nor is deadlocked. A "linger" also ends, with
---no results, after `longest` or when nothing else is left to do.
---@async
---@param start fun(wake: function): function?
---@param label string what it waits for, in dumps
---@param kind? "callback"|"background"|"linger"
---@param longest? number seconds
---@return any ...
function core.suspend(start, label, kind, longest) end

return core

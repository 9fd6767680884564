---@meta weir.core
-- What bindings/program/core.c gives to weir's own Lua. Scripts cannot require it.

---@alias weir.MemberState "done"|"failed"|"cancelled"|"drained"

---@class weir.FailureSet
---@field add fun(self: weir.FailureSet, failed: weir.Task)
---@field raise fun(self: weir.FailureSet) kind `failed`, if any of them is unseen

---Turns events into lines of a log or a trace.
---@class weir.EventWriter
---@field start fun(self: weir.EventWriter, on_full: fun()) from now on it gets every event
---@field stop fun(self: weir.EventWriter)
---@field write fun(self: weir.EventWriter, file: file*, last_line?: string): true?, string? what it has gathered first

---Tasks that are cancelled with the scope that opened it, and joined by `close` or the end of the attempt.
---@class weir.Group
---@field push async fun(self: weir.Group, tag: integer, job: weir.Job, ...): weir.Task into the group's queue
---@field spawn fun(self: weir.Group, tag: integer, job: weir.Job, ...): weir.Task it acts for the group's opener
---@field poll fun(self: weir.Group): weir.Task?, integer, weir.MemberState the next that has finished, and its tag
---@field next async fun(self: weir.Group): weir.Task?, integer, weir.MemberState waits while there are members
---@field promise fun(self: weir.Group, count: integer?) how many it will push, or nil if that is unknown
---@field adopt fun(self: weir.Group, tree: weir.TaskTreeState) before it has members: it then owns all that they start
---@field oldest_descendant fun(self: weir.Group): weir.Task? of the unfinished tasks that it has adopted
---@field close async fun(self: weir.Group, err?: any)

---@class weir.core
---@field virtual_time boolean
---@field full_sync boolean
---@field syncs_files boolean before they replace others
---@field chunks table<integer|string, function> the script's files in the order of loading, and modules by name
---@field error_metatable table
---@field record_in fun(journal: weir.Journal, last_record_id: integer)
---@field record_id fun(): integer of the recorded work that is running, or 0
---@field rely_on fun(service: weir.Task, is_unseen: boolean) that work is kept only once the service's task is safe
---@field note_write fun(path: any) it may lead to a draft
---@field draft fun(word: string, path: string): weir.DraftHandle for the file with that word in its name
---@field expect_rows fun(draft: weir.DraftHandle) it is that of a writer
---@field place_row fun(draft: weir.DraftHandle): integer?, integer the row's record, and its reach
---@field finish_draft fun(draft: weir.DraftHandle): string?, string? why it is not whole, and the code
---@field is_resuming fun(): boolean the run has a resume file
---@field nearest fun(word: string, names: string[]): string? the name that it is likely a typo of
---@field steps_of fun(value: any): any[] those of a chain, or just the value
---@field spawn_service fun(job: weir.Job, ...): weir.Task it works for an object, and not for the code that starts it
---@field wait_for_begun_tasks async fun(err: any) for a `__close`: waits only if a drain is ending main
---@field pass_on async fun(name: "stdout"|"stderr", bytes: string, writer: integer): any, string?, integer?
---@field flush_stdout fun() never waits
---@field error_text fun(err: any): string
---@field rate fun(value: any, name: string): number per second, or raises
---@field is_inside fun(queue: weir.Queue): boolean the running task, or the one that it acts for, is in it
---@field group fun(queue?: weir.Queue, policy?: "until failure"|"until first", call?: string): weir.Group
---@field adopter_state fun(): weir.TaskTreeState? of the innermost group that adopts what the running task starts
---@field join async fun(task: weir.Task) waits for it without seeing a failure
---@field retry_on_no_memory async fun(fn: async fun(), in_background?: boolean) until it has enough
---@field until_stop async fun(fn: function, ...): ... a drain cancels the call
---@field movable_timeout async fun(seconds: number, fn: function): ... `fn` gets a function that sets the time left
---@field with_mark async fun(mark: integer, fn: function, ...): ... calls it in a scope that `locate` can find
---@field hook_workflows fun(hooks: { step: function, bind: function }) see jobs/workflow/steps.lua
---@field next_claim fun(): integer a number above all that a retry has been given so far as its beginning
---@field window fun(value: any): number, number the amount and the period of a quota, or raises
---@field listen fun(signal: string, job: weir.Job): weir.Task the job gets a function that waits for the signal
---@field bucket fun(rate: weir.Rate, burst?: number): fun(cost: number): number spends and gives 0, or the wait
---@field feed async fun(group: weir.Group, job: weir.Chain, source: any, kind: string, receiver: any): integer
---pushes a task for each item of a "list", "iterator" or "proxy" (an iterator whose second value says if there is an
---item), and returns their number. The receiver is a stream, or a collector that gets the tasks that end meanwhile.
---@field gather async fun(group: weir.Group, collector: weir.Collector) gives it the rest of what `feed` has pushed
---@field stream fun(group: weir.Group, ordered: boolean?, conclude: function, close: function): weir.Stream
---@field failure_set fun(queue: weir.Queue): weir.FailureSet
---@field node_chain fun(job: weir.Job, name: string): weir.Chain with that name unless it has one, and no `needs`
---@field new_list fun(size: integer): any[] an empty table with room for that many
---@field descriptor_limits fun(): integer, integer? weir's own; and the original one, if weir has raised it
---@field random fun(): number from 0 to below 1; follows --seed
---@field print_failure fun(failed: weir.Task) prints its failure, which then counts as seen
---@field raise_failed fun(failed: weir.Task[], results: table)
---@field raise_drained fun()
---@field check_cancelled fun()
---@field note_error fun(err: any): any a message handler that keeps the traceback for `rethrow`
---@field rethrow fun(err: any): any
---@field count_as_retry fun(err: any, pause: number) observers get the running task's coming failure as a retry
---@field unwatch fun() the running task's end is no event, since another task will stand for it
---@field backdate fun(pushed: weir.Task, attempts: integer, waited: number) it goes on with work from elsewhere
---@field has_exited fun(task: weir.Task): boolean it has ended the run with os.exit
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
---@field log_writer fun(): weir.EventWriter
---@field trace_writer fun(): weir.EventWriter
---@field note_needs fun(task: weir.Task, ids: integer[]) adds them to the event of its push, which has just been made
---@field poll fun(descriptor: integer, wanted: boolean) one descriptor in a run
---@field real_clock fun(): number
---@field report_failure fun(message: string) one that no task has; the exit status is then 1
---@field note_print fun() another thread may write to stdout for the current record
---@field flush_all fun(): string?, string?, string? the name, code and message of a file with an unseen failure
---@field count_thread_failure fun() one that a pool's thread has printed itself
---@field report_loss fun(message: string) output has been lost, so even `os.exit(0)` gives status 1
---@field has_unseen fun(): boolean
---@field spawn_unwatched fun(job: weir.Job, ...): weir.Task it has no events, and may be spawned between tasks
---@field snapshot fun(max_tasks: integer, with_details?: boolean): weir.Snapshot without memory and graphs
---@field list_tasks fun(text: string, queue_id?: integer, state?: string): weir.TaskView[], boolean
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

---Where the running code is; or, given a member of a group, where that group was opened.
---@param member? weir.Task
---@return weir.Task? task none between tasks
---@return integer mark of the innermost `with_mark` in that task, or 0
---@return boolean is_timed there is a timeout inside that mark
---@return integer? tag if that task is a member too
function core.locate(member) end

---What one group has of its queue, and what all have.
---@class weir.QueueUse
---@field queue lightuserdata
---@field slots integer
---@field all_slots integer
---@field waiting integer tasks with no slot, and producers that wait for room
---@field all_waiting integer
---@field needs_slots boolean the group could go on if the queue or a key had a free slot

---@param task weir.Task
---@return weir.Task[] members of its open groups, that have started and not finished
---@return weir.QueueUse[] uses one for each of those groups that has a queue
---@return boolean waits_for_them it is parked, and only a member's end or a free slot can wake it
---@return boolean may_start_more another member may start although no slot becomes free
function core.running_members(task) end

return core

---@meta weir.support
-- The public API of weir.support. docs/modules.md is the manual.

---Close it with <close> once its file has been renamed or removed.
---@class weir.DraftHandle

---@class weir.RowFormat
---@field name string of letters
---@field text_of fun(self: weir.RowFormat, row: any): string with a header before it, if one is due
---@field rest? fun(self: weir.RowFormat): string what is due if no more rows come
---@field keep? fun(self: weir.RowFormat, row: any): any what to keep for resuming, in place of the row's text

---@class weir.TaskGroup
---@field push async fun(self: weir.TaskGroup, tag: integer, job: weir.Job, ...): weir.Task?, any
---@field spawn fun(self: weir.TaskGroup, tag: integer, job: weir.Job, ...): weir.Task
---@field next async fun(self: weir.TaskGroup): weir.Task?, integer
---@field stop_error fun(self: weir.TaskGroup): weir.Error?

---@class weir.TaskTree
---@field run async fun(self: weir.TaskTree, job: weir.Job, ...)
---@field status fun(self: weir.TaskTree): weir.Task?, boolean

---@class weir.Support
---@field require async fun(name: string): any loads the module as library code
---@field bad fun(value: any, name: string, expected: string): any raises at the script's line
---@field misuse fun(message: string): any raises at the script's line
---@field options fun(options: any, names: string[]): table the options, or an empty table
---@field duration fun(value: any, name: string): number seconds
---@field size fun(value: any, name: string): number bytes
---@field count fun(value: any, name: string, least: integer): number a whole number or math.huge
---@field flag fun(value: any, name: string): boolean? the value; raises unless it is a boolean or nil
---@field path fun(value: any, name?: string): string the value; raises unless it can name a file
---@field is_callable fun(value: any): boolean
---@field raise fun(kind: string, message: string, fields?: table): any
---@field error_text fun(err: any): string
---@field mask fun(text: string, length?: integer): string with its secrets masked, and then cut to `length` bytes
---@field is_secret_name fun(name: any): boolean whether a field of that name holds a secret
---@field is_secret_option fun(word: any): boolean whether the next word of a command is a secret
---@field facade fun(class: table, description: string, methods: string[]): fun(object: table): any
---@field defer fun(cleanup: any): userdata calls it, or its `__close`, when the attempt ends
---@field undefer fun(handle: userdata|false|nil)
---@field finally async fun(fn: (async fun(object: any)), cleanup: (async fun(object: any)), object: any)
---@field storable fun(metatable: table): table
---@field check_cancelled fun()
---@field movable_timeout async fun(duration: weir.Duration, fn: async fun(set_time_left: fun(seconds: number))): ...
---@field retry_on_no_memory async fun(fn: async fun())
---@field until_stop async fun(fn: function, ...): ... a drain cancels the call
---@field is_drain fun(err: any): boolean
---@field wait_for_begun_tasks async fun(err: any) for a `__close`: waits only if a drain is ending main
---@field virtual_time boolean
---@field spawn_service fun(job: weir.Job, ...): weir.Task it works for an object, and not for the code that starts it
---@field join async fun(task: weir.Task) waits for it without seeing a failure
---@field print_failure fun(failed: weir.Task) prints its failure, which then counts as seen
---@field group fun(queue: weir.Queue): weir.TaskGroup
---@field task_tree fun(): weir.TaskTree
---@field enclosing_trees fun(): weir.TaskTree[] innermost first
---@field writer async fun(path: string, format: weir.RowFormat): weir.Writer
---@field draft fun(path: string, name?: string): string, weir.DraftHandle a temporary path beside `path`
---@field flush_draft fun(draft: weir.DraftHandle): string?, string? why it is not whole, and the code
---@field note_effect fun(what: string) a workflow must do that inside a step
---@field without_effects async fun(fn: function, ...): ... its effects are harmless to repeat
---@field note_write fun(text: any) a path, or a word of a command, that may lead to a draft
---@field sync "normal"|"default"|"full"
---@field forwarder fun(stream: "stdout"|"stderr", is_binary?: boolean): async fun(text: string)
---@field flush_stdout fun() never waits
---@field lend_terminal async fun(): table to close
---@field descriptor_limits fun(): integer, integer? weir's own; and the original one, if weir has raised it
local support = {}

return support

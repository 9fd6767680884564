-- Where the workflows of stored jobs take part in control flow. It is empty until a worker of stored jobs starts.

---@class weir.WorkflowHooks
---@field all? async fun(all: function, list: table): any[]
---@field race? async fun(find_winner: function, list: table): weir.Task
---@field name_member? fun(member: weir.Task, name: string) its branch goes by that name, not by its position
---@field rewind? fun(claim: integer, err: any) a retry is about to pass the steps since then again
---@field note_failures? fun(holder: any, dismiss: function) `dismiss(holder)` sees the failures that it has yet to give
---@field note_effect? fun(what: string)
---@field without_effects? async fun(fn: function, ...): ...
---@field send_once? async fun(name: string, send: function): boolean sends an event to a stored job
return {}

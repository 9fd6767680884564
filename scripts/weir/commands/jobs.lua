-- weir jobs: reads its command line. The commands themselves are in the folder of this name.
local Client = require "weir.jobs.store.client"
local common = require "weir.commands.common"
local core = require "weir.core"

local USAGE = [[
usage: weir jobs STORE COMMAND [options]

  push QUEUE HANDLER...          store a job, and print its id
  await ID                       wait for a job, and print its results
  send ID NAME [JSON|-]          send a job an event; --unique TEXT drops a repeat
  stats [QUEUE]                  count the jobs of each queue
  list [QUEUE] [FILTER...]       list jobs; --limit N of them (100), or --limit all
  show ID...                     show a job's arguments, and its results or error
  retry ID... | FILTER...        put failed or cancelled jobs back in line
  cancel ID... | FILTER...       cancel unfinished jobs, or give up failed ones
  purge [QUEUE] [--state STATE]  remove ended jobs
  pause QUEUE                    let no further job of the queue start
  resume QUEUE                   let them start again
  drop QUEUE                     remove a queue that has no worker, with all its jobs
  serve [--listen ADDRESS]       serve the JSON API and the dashboard, until it is stopped
  dashboard [--listen ADDRESS]   serve only the dashboard

  --queue QUEUE                  look only there
  --json                         print one JSON value

For push:
  --arguments JSON|-             a list, or - to read it from stdin
  --name TEXT, --key TEXT, --unique TEXT, --replace, --priority N, --delay DURATION,
  --timeout DURATION, --retry N|JSON, --cost N|JSON, --needs [QUEUE:]ID,...
                                 the job's options
  --wait DURATION                the longest wait for room; for await, for the job's end
For await and send:
  --job-token TOKEN              from push --json: refuse any other job with that id

A FILTER is --state STATE; --name, --key or --unique with the whole text; or --error or
--argument with a part of it. Without a state, retry takes failed jobs, and cancel unfinished ones.
A STATE is waiting, running, done, failed or cancelled.
The status of await is 0 if the job is done, 1 if it has failed, 3 if it is cancelled, 4 if
the wait is over, and 5 if its outcome cannot be had.
]]

-- stylua: ignore
local OPTIONS = {
  json = "flag", queue = "value", state = "value", limit = "value", listen = "value",
  name = "value", key = "value", unique = "value", error = "value", argument = "value",
  arguments = "value", replace = "flag", priority = "value", delay = "value", timeout = "value", retry = "value",
  cost = "value", needs = "value", wait = "value", ["job-token"] = "value",
}

local FILTERS = "name key unique error argument"

---@class weir.JobsForm
---@field home string the module that has the command
---@field options? string those that it takes beside --queue and --json
---@field states? string[] that --state may name
---@field usual_states? string[] without --state, if not all of those
---@field words "queue"|"required queue"|"ids"|"push"|"await"|"send"
---@field error_status? integer

---@type table<string, weir.JobsForm>
local FORMS = {
  push = {
    home = "single",
    words = "push",
    options = "arguments name key unique replace priority delay timeout retry cost needs wait",
  },
  await = { home = "single", words = "await", options = "wait job-token", error_status = 5 },
  send = { home = "single", words = "send", options = "unique job-token" },
  stats = { home = "reports", words = "queue" },
  list = {
    home = "reports",
    words = "queue",
    options = "state limit " .. FILTERS,
    states = { "running", "failed", "waiting", "cancelled", "done" },
  },
  show = { home = "reports", words = "ids" },
  retry = {
    home = "changes",
    words = "ids",
    options = "state " .. FILTERS,
    states = { "failed", "cancelled" },
    usual_states = { "failed" },
  },
  cancel = {
    home = "changes",
    words = "ids",
    options = "state " .. FILTERS,
    states = { "waiting", "running", "failed" },
    usual_states = { "waiting", "running" },
  },
  purge = { home = "changes", words = "queue", options = "state", states = { "done", "failed", "cancelled" } },
  pause = { home = "changes", words = "required queue" },
  resume = { home = "changes", words = "required queue" },
  drop = { home = "changes", words = "required queue" },
  serve = { home = "servers", words = "queue", options = "listen" },
  dashboard = { home = "servers", words = "queue", options = "listen" },
}

---@class weir.JobsCall
---@field client weir.StoreClient
---@field queues string[]
---@field states string[]
---@field filter weir.JobFilter
---@field ids integer[]
---@field operands string[] the words after the queue of a push, or the id of a send
---@field limit number
---@field json boolean
---@field options table<string, any>
---@field refuse fun(problem: string): any ends the run as a bad command line

---@param list string[]
---@param wanted string
---@return string[]?
local function only(list, wanted)
  for _, entry in ipairs(list) do
    if entry == wanted then return { wanted } end
  end
  return nil
end

---@param word string
---@return integer?
local function as_id(word) return word:find "^%d+$" and math.tointeger(tonumber(word)) or nil end

---Reads the words after the command. The first may name the queue.
---@param call weir.JobsCall
---@param form weir.JobsForm
---@param words string[]
local function read_words(call, form, words)
  local options, refuse, kind = call.options, call.refuse, form.words
  local has_ids = kind == "ids" or kind == "await" or kind == "send"
  if words[1] and not options.queue and not (has_ids and as_id(words[1])) then
    options.queue = table.remove(words, 1)
  end
  while has_ids and words[1] and as_id(words[1]) and (kind == "ids" or not call.ids[1]) do
    table.insert(call.ids, as_id(table.remove(words, 1)))
  end
  local surplus = kind ~= "push" and words[kind == "send" and 3 or 1]
  if surplus then refuse(("unexpected '%s'"):format(surplus)) end
  if kind == "push" and not words[1] then refuse "expected a queue and a handler" end
  if kind == "required queue" and not options.queue then refuse "expected a queue" end
  if kind == "send" and not (call.ids[1] and words[1]) then
    refuse "expected an id and the name of an event; `list --unique` finds a job's id"
  end
  if has_ids and not form.states and not call.ids[1] then refuse "expected an id" end
  call.operands = words
end

---@param call weir.JobsCall
---@param name string
---@param form weir.JobsForm
local function read_filters(call, name, form)
  local options, refuse, states = call.options, call.refuse, form.states
  if not states then return end
  for field in FILTERS:gmatch "%S+" do
    -- An unset variable of the shell must not choose every job.
    if options[field] == "" then refuse(("bad --%s: it is empty"):format(field)) end
    call.filter[field] = options[field]
  end
  call.states = form.usual_states or states
  if options.state then
    call.states = only(states, options.state)
      or refuse(("bad --state: %s takes %s"):format(name, table.concat(states, ", ")))
  end
  if form.words == "ids" and (call.ids[1] ~= nil) == (options.state ~= nil or next(call.filter) ~= nil) then
    refuse "expected either ids or --state and other filters"
  end
end

---@param words string[]
---@param options table<string, any>
---@param refuse fun(problem: string): any
---@return weir.JobsCall
---@return weir.JobsForm
local function read_call(words, options, refuse)
  local name = words[2] or refuse "expected a store and a command"
  local form = FORMS[name] or refuse(("unknown command '%s'"):format(name))
  local taken = (" queue json %s "):format(form.options or "")
  for option in pairs(options) do
    if not taken:find((" %s "):format(option), 1, true) then refuse(("%s takes no --%s"):format(name, option)) end
  end
  local call = { ids = {}, filter = {}, json = options.json, options = options, refuse = refuse }
  read_words(call, form, table.move(words, 3, #words, 1, {}))
  read_filters(call, name, form)
  if name == "serve" and options.queue then refuse "serve is for a whole store, and takes no queue" end
  call.limit = options.limit == "all" and math.huge or tonumber((options.limit or "100"):match "^0*[1-9]%d*$")
  return call.limit and call or refuse "bad --limit: expected a whole number from 1 on, or all", form
end

---@async
---@param address string
---@param call weir.JobsCall
---@param command async fun(call: weir.JobsCall)
local function run_on(address, call, command)
  local client <close> = Client.open(address, false)
  local queue = call.options.queue
  call.client, call.queues = client, client:call "queues"
  if queue then
    call.queues = only(call.queues, queue)
      or error(("there is no queue '%s'; a script creates one with store:queue"):format(queue), 0)
  end
  command(call)
end

return {
  main = common.main {
    name = "jobs",
    usage = USAGE,
    options = OPTIONS,
    ---@async
    run = function(words, options, refuse)
      local call, form = read_call(words, options, refuse)
      local ok, err = pcall(run_on, words[1], call, require("weir.commands.jobs." .. form.home)[words[2]])
      if ok then return end
      core.check_cancelled()
      if core.is_drain(err) then os.exit(143) end
      if type(err) == "table" and err.kind == "invalid" then refuse(err.message) end
      common.fail(core.error_text(err), form.error_status)
    end,
  },
}

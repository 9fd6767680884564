-- weir.observe, and the calls that bindings/report/hub.c makes between tasks. Nothing here can wait or push.
local core = require "weir.core"
local present = require "weir.common.present"
local support = require "weir.support"

local hub = {}

local EVENTS = { "push", "start", "retry", "done", "failed", "cancelled", "error" }

hub.NO_MEMORY = "not enough memory" -- Lua's own error

---Any of the functions may be absent. One that raises is reported, and its watcher is removed, unless it has only
---run out of memory and will be called again.
---@class weir.Watcher
---@field what string for that report
---@field events? table<string, true>
---@field deliver? fun(event: weir.Event)
---@field tick? fun(real_time: number) ten times a second
---@field serve? fun() the polled descriptor is readable
---@field finish? fun() after the last task
---@field exit? fun(status: integer) after that, when the exit status is known
---@field on_removed? fun()
---@field removed? boolean

---Replaced and never changed, since a watcher may add or remove one while all are being called.
---@type weir.Watcher[]
local watchers = {}

---Call it when a watcher's `events` have changed.
function hub.refresh()
  local wanted = {}
  for _, watcher in ipairs(watchers) do
    for name in pairs(watcher.events or {}) do
      wanted[name] = true
    end
  end
  core.want_events(wanted)
end

---@param gone? weir.Watcher
---@param added? weir.Watcher
local function replace(gone, added)
  local kept = {}
  for _, watcher in ipairs(watchers) do
    if watcher ~= gone then table.insert(kept, watcher) end
  end
  kept[#kept + 1] = added
  if gone then gone.removed = true end
  if gone and gone.on_removed then gone.on_removed() end
  watchers = kept
  hub.refresh()
end

---@param watcher weir.Watcher
function hub.add(watcher)
  core.flush_events() -- those from before are not for it
  core.start_metering()
  if watcher.tick then core.start_ticking() end
  replace(nil, watcher)
end

---@param watcher weir.Watcher
---@param err any
local function switch_off(watcher, err)
  replace(watcher)
  if type(err) == "table" and rawget(err, "kind") == "cancelled" then return end -- os.exit
  core.report_failure(present.lines(("%s has failed, and is off: %s"):format(watcher.what, core.error_text(err))))
end

---@param watcher weir.Watcher
---@param fn? function
---@param argument any
---@return true? lacked_memory
local function call(watcher, fn, argument)
  if not fn or watcher.removed then return end
  local ok, err = pcall(fn, argument)
  if ok then return end
  if err == hub.NO_MEMORY then return true end
  switch_off(watcher, err)
end

hub.call = call

---@param event weir.Event
function hub.deliver(event)
  local is_dropped = false
  for _, watcher in ipairs(watchers) do
    local is_wanted = watcher.events and watcher.events[event.event]
    if is_wanted and call(watcher, watcher.deliver, event) then is_dropped = true end
  end
  if is_dropped then error(hub.NO_MEMORY, 0) end -- events.c counts it
end

---@param real_time number
function hub.tick(real_time)
  for _, watcher in ipairs(watchers) do
    call(watcher, watcher.tick, real_time)
  end
  if core.screen_size() then require "weir.observe.progress"(real_time) end
end

function hub.serve()
  for _, watcher in ipairs(watchers) do
    call(watcher, watcher.serve)
  end
end

function hub.finish()
  for _, watcher in ipairs(watchers) do
    if call(watcher, watcher.finish) then switch_off(watcher, hub.NO_MEMORY) end
  end
end

---@param status number
function hub.exit(status)
  for _, watcher in ipairs(watchers) do
    if watcher.exit then pcall(watcher.exit, math.tointeger(status)) end -- it is too late to report a failure
  end
end

---@param names? any
---@return table<string, true>
function hub.events(names)
  if names ~= nil and type(names) ~= "table" then support.bad(names, "events", "a list of names") end
  local set = {}
  local known = " " .. table.concat(EVENTS, ", ") .. ","
  for _, name in pairs(names or EVENTS) do
    if not known:find((" %s,"):format(name), 1, true) then support.bad(name, "event", "one of" .. known:sub(1, -2)) end
    set[name] = true
  end
  return set
end

---@param watcher weir.Watcher
local function close(watcher)
  core.flush_events()
  replace(watcher)
end

local handle = support.facade({ __name = "weir.observer", close = close, __close = close }, "an observer", { "close" })

---@param fn fun(event: weir.Event)
---@param options? { events: string[]? }
---@return weir.Observer
function hub.observe(fn, options)
  if not support.is_callable(fn) then support.bad(fn, "observer", "a function") end
  local function deliver(event)
    local own = {} -- it may keep or change that
    for name, value in pairs(event) do
      own[name] = name == "needs" and { table.unpack(value) } or value
    end
    fn(own)
  end
  local watcher =
    { what = "an observer", events = hub.events(support.options(options, { "events" }).events), deliver = deliver }
  hub.add(watcher)
  return handle(watcher)
end

return hub

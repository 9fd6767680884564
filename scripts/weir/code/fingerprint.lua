-- A hash of a job's code: its functions, the script's functions that they reach, and the literals that they capture.
-- Comments, layout, the names of locals, unrelated code and values from the environment are no part of it.
local core = require "weir.core"
local flow = require "weir.code.flow"
local sqlite = require "weir.driver.sqlite"

local getinfo, getupvalue, getmetatable = debug.getinfo, debug.getupvalue, debug.getmetatable

-- What these return is made of their arguments alone.
local PURE = { [flow.globals:field("table"):field "concat"] = true }
for _, name in ipairs { "setmetatable", "tonumber", "tostring", "assert" } do
  PURE[flow.globals:field(name)] = true
end
for _, name in ipairs { "format", "gsub", "rep", "lower", "upper", "sub" } do
  PURE[flow.globals:field("string"):field(name)] = true
end

---@class weir.Fingerprint
---@field words string[]
---@field seen table<any, integer> where in `words` each source or function was met
---@field varies? boolean between closures of the same functions
local Fingerprint = {}
Fingerprint.__index = Fingerprint

---@param word string
function Fingerprint:add(word) self.words[#self.words + 1] = word end

---Returns whether the thing is met for the first time.
---@param thing any
---@return boolean
function Fingerprint:meet(thing)
  local earlier = self.seen[thing]
  self.seen[thing] = earlier or #self.words
  if earlier then self:add("@" .. earlier) end
  return not earlier
end

---Whether the result of a call is made by the script's own code from its arguments. That of any other call, such as
---`os.getenv` or `weir.queue`, belongs to the environment.
---@param call weir.ValueSource
---@param seen table<weir.ValueSource, true>
---@return boolean
local function is_own_result(call, seen)
  seen[call] = true
  for _, origin in ipairs(call.callee:origins()) do
    if origin.facts or PURE[origin] or type(origin.value) == "string" or origin.text == "CONCAT" then return true end
    if origin.callee and not seen[origin] and is_own_result(origin, seen) then return true end
  end
  return false
end

---A parameter has other arguments at other calls, so only the literal that it holds now counts.
---@param argument weir.ValueSource
---@param value any
---@return string?
function Fingerprint:match_argument(argument, value)
  for _, origin in ipairs(argument:origins()) do
    self.varies = self.varies or origin.value ~= nil
    if value ~= nil and origin.value == value then return origin.text end
  end
end

---@param source weir.ValueSource
function Fingerprint:add_fields(source)
  local names, fields = {}, {}
  for key, field in pairs(source.fields) do
    local name = field.is_assigned and ("%q"):format(key)
    if name then
      names[#names + 1], fields[name] = name, field
    end
  end
  table.sort(names)
  for _, name in ipairs(names) do
    self:add(name)
    self:add_source(fields[name])
  end
end

---@param source weir.ValueSource
---@param value any that it has now, if that is known
function Fingerprint:add_source(source, value)
  if source.callee and not is_own_result(source, {}) then return end
  if source.text and not source.facts and not source.inputs[1] then return self:add(source.text) end
  if not self:meet(source) then return end
  if source.facts then return self:add_facts(source.facts) end
  self:add(source.text or "(")
  if source.callee then self:add_source(source.callee) end
  for _, input in ipairs(source:is_computed() and source.inputs or {}) do
    self:add_source(input)
  end
  local passed
  source:each_origin(function(origin, is_passed)
    if not is_passed then return self:add_source(origin, value) end
    passed = passed or self:match_argument(origin, value)
  end)
  self:add(passed or "")
  self:add_fields(source)
end

---@param facts weir.FunctionFacts
function Fingerprint:add_facts(facts)
  if not self:meet(facts) then return end
  self:add(facts.text)
  for _, source in ipairs(facts.reads) do
    self:add_source(source)
  end
end

---As indexing does, but it runs no code.
---@param holder any
---@param key any
---@return any
local function peek(holder, key)
  for _ = 1, 10 do
    if type(holder) ~= "table" then return nil end
    if rawget(holder, key) ~= nil then return rawget(holder, key) end
    holder = rawget(getmetatable(holder) or {}, "__index")
  end
end

---@param fn function
---@param facts weir.FunctionFacts
---@param source weir.ValueSource
---@return any
local function value_of(fn, facts, source)
  if source.parent then return peek(value_of(fn, facts, source.parent), source.key) end
  return (select(2, getupvalue(fn, facts.upvalues[source])))
end

---@param value any
---@return function?
local function script_function(value)
  if type(value) == "table" then value = rawget(getmetatable(value) or {}, "__call") end
  local about = type(value) == "function" and getinfo(value, "S")
  return about and about.what ~= "C" and not about.source:find "^=weir:" and value or nil
end

---Functions are followed by their values too, since any expression may have chosen them.
---@param fn function
function Fingerprint:add_closure(fn)
  if not self:meet(fn) then return end
  local facts = flow.facts_of(fn)
  self:add(facts.text)
  for _, source in ipairs(facts.reads) do
    local value = value_of(fn, facts, source)
    self:add_source(source, value)
    for _, step in ipairs(core.steps_of(value)) do
      local reached = script_function(step)
      if reached then self:add_closure(reached) end
    end
  end
end

---The code of weir's and Lua's functions changes with their releases, so they count by name.
---@param fn any
---@return string
local function builtin_name(fn)
  local weir = require "weir"
  for _, library in ipairs { weir, os, rawget(weir, "fs") or {}, rawget(weir, "http") or {} } do
    for name, value in next, library do
      if rawequal(value, fn) then return name end
    end
  end
  return ""
end

---@type table<string, integer>
local cache = {}

---@param steps any[]
---@param place integer the same for closures of the same functions
---@return integer
return function(steps, place)
  local key = { place }
  for _, step in ipairs(steps) do
    table.insert(key, script_function(step) and string.dump(script_function(step) --[[@as function]]) or "")
  end
  local whole_key = table.concat(key)
  if cache[whole_key] then return cache[whole_key] end
  local self = setmetatable({ words = {}, seen = {} }, Fingerprint)
  for _, step in ipairs(steps) do
    local fn = script_function(step)
    if fn then
      self:add_closure(fn)
    else
      self:add(builtin_name(step))
    end
  end
  local hash = sqlite.hash(table.concat(self.words, "\0"))
  cache[whole_key] = not self.varies and hash or nil
  return hash
end

-- A hash of a job's code: its functions, the script's functions that they reach, and the literals that they capture.
-- Comments, layout, the names of locals, unrelated code and values from the environment are no part of it.
--
-- Closures of the same functions may have got different literals through a parameter. Those make a second hash, the
-- variant.
local core = require "weir.core"
local files = require "weir.code.files"
local library = require "weir.code.library"
local literals = require "weir.code.literals"
local sqlite = require "weir.driver.sqlite"

local getinfo, getupvalue, getmetatable = debug.getinfo, debug.getupvalue, debug.getmetatable

local MAY_HAVE_STEPS, NONE = { ["function"] = true, table = true, userdata = true }, {}

---@class weir.Fingerprint
---@field words string[]
---@field seen table<any, integer> where in `words` each source or function was met
---@field probes (fun(steps: any[]): string)[] each gives the literals that one variable of the steps has been passed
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
    if origin.facts or library.is_pure(origin) then return true end
    if type(origin.value) == "string" or origin.text == "CONCAT" then return true end
    if origin.callee and not seen[origin] and is_own_result(origin, seen) then return true end
  end
  return false
end

---@param source weir.ValueSource
---@return weir.FunctionFacts[]
local function functions_in(source)
  local found = {}
  for _, origin in ipairs(source:origins()) do
    found[#found + 1] = origin.facts
  end
  return found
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
function Fingerprint:add_source(source)
  if source.callee and not is_own_result(source, {}) then
    local batched = library.name_by_alias(source.callee) == "weir.batch" and source.inputs[1]
    return batched and self:add_source(batched)
  end
  if source.text and not source.facts and not source.inputs[1] then return self:add(source.text) end
  if not self:meet(source) then return end
  if source.facts then return self:add_facts(source.facts) end
  self:add(source.text or library.member_name(source) or "(")
  if source.callee then self:add_source(source.callee) end
  for _, input in ipairs(source:is_computed() and source.inputs or {}) do
    self:add_source(input)
  end
  source:each_origin(function(origin, is_passed)
    if not is_passed then self:add_source(origin) end
  end)
  for _, value in ipairs(source.stored or {}) do
    for _, facts in ipairs(functions_in(value)) do
      self:add_facts(facts)
    end
  end
  self:add ")"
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
  return facts.upvalues[source] and (select(2, getupvalue(fn, facts.upvalues[source])))
end

---@param value any
---@return function?
local function script_function(value)
  if type(value) == "table" then value = rawget(getmetatable(value) or {}, "__call") end
  local about = type(value) == "function" and getinfo(value, "S")
  if not about or about.what == "C" or about.source:find "^=weir:" then return nil end
  return value
end

---Functions are followed by their values too, since any expression may have chosen them.
---@param fn function
---@param find fun(steps: any[]): function? its counterpart in other closures of the same steps
function Fingerprint:follow(fn, find)
  if self.seen[fn] then return end
  self.seen[fn] = 0
  local facts = files.facts_of(fn)
  for _, source in ipairs(facts.reads) do
    local function read(steps)
      local found = find(steps)
      return found and value_of(found, facts, source)
    end
    local describe = literals.describer(source)
    self.probes[#self.probes + 1] = describe and function(steps) return describe(read(steps)) end
    local candidates = functions_in(source)
    for position, step in ipairs(core.steps_of(value_of(fn, facts, source))) do
      local reached = script_function(step)
      local its_facts = reached and files.facts_of(reached)
      if reached and its_facts then
        -- With no choice, it must make no difference whether the variable has been assigned yet.
        if #candidates > 1 or not self.seen[its_facts] then self:add_facts(its_facts) end
        self:follow(reached, function(steps) return script_function(core.steps_of(read(steps))[position]) end)
      end
    end
  end
end

---@type table<string, { hash: integer, probes: function[] }>
local cache = {}

---@param steps any[]
---@return { hash: integer, probes: function[] }
local function examine(steps)
  local self = setmetatable({ words = {}, seen = {}, probes = {} }, Fingerprint)
  for position, step in ipairs(steps) do
    local fn = script_function(step)
    if fn then
      self:add_facts(files.facts_of(fn))
      self:follow(fn, function(others) return script_function(others[position]) end)
    else
      self:add(library.name_of_value(step))
    end
  end
  return { hash = sqlite.hash(table.concat(self.words, "\0")), probes = self.probes }
end

---@type table<string, { id: string, facts: weir.FunctionFacts }> by a function's bytecode
local prototypes = {}
local prototype_count = 0

---@param fn function
---@return { id: string, facts: weir.FunctionFacts }
local function prototype_of(fn)
  local bytecode = string.dump(fn)
  if not prototypes[bytecode] then
    prototype_count = prototype_count + 1
    prototypes[bytecode] = { id = tostring(prototype_count), facts = files.facts_of(fn) }
  end
  return prototypes[bytecode]
end

---A text that is the same for closures of one function that reach closures of the same functions.
---@param step any
---@param shapes table<any, string> those that are known
---@return string
local function shape_of(step, shapes)
  local fn = script_function(step)
  if not fn then
    shapes[step] = shapes[step] or library.name_of_value(step)
    return shapes[step]
  end
  if shapes[fn] then return shapes[fn] end
  local prototype = prototype_of(fn)
  local shape = prototype.id
  shapes[fn] = shape -- for a function that reaches itself
  for position, source in ipairs(prototype.facts.reads) do
    local value = value_of(fn, prototype.facts, source)
    for _, reached in ipairs(MAY_HAVE_STEPS[type(value)] and core.steps_of(value) or NONE) do
      if script_function(reached) then
        shape = ("%s %d:%x"):format(shape, position, sqlite.hash(shape_of(reached, shapes)))
      end
    end
  end
  shapes[fn] = shape
  return shape
end

---Returns the hash, and a function that gives the variant of any closures of these steps, if they can differ.
---@param steps any[]
---@param shapes? table spares work between calls, for as long as the script's code does not run
---@return integer
---@return (fun(steps: any[]): integer)?
local function fingerprint_of(steps, shapes)
  shapes = shapes or {}
  local key = shape_of(steps[1], shapes)
  for position = 2, #steps do
    key = key .. "," .. shape_of(steps[position], shapes)
  end
  local found = cache[key] or examine(steps)
  cache[key] = found
  if not found.probes[1] then return found.hash end
  return found.hash,
    function(others)
      local words = { found.hash }
      for _, probe in ipairs(found.probes) do
        local word = probe(others)
        if word ~= "" then words[#words + 1] = word end
      end
      return sqlite.hash(table.concat(words, "\0"))
    end
end

---@param value any
---@return boolean
local function is_code(value)
  if type(value) == "function" then return true end
  for _, step in ipairs(MAY_HAVE_STEPS[type(value)] and core.steps_of(value) or NONE) do
    if script_function(step) then return true end
  end
  return false
end

---Gives a quick test of whether other closures of these steps reach the very same functions, and so have the same hash.
---One wrapper may serve different code.
---@param steps any[]
---@return fun(others: any[]): boolean
local function watch(steps)
  local reads = {}
  for position, step in ipairs(steps) do
    local facts = type(step) == "function" and script_function(step) and prototype_of(step).facts
    for _, source in ipairs(facts and facts.reads or NONE) do
      local value = value_of(step, facts --[[@as weir.FunctionFacts]], source)
      table.insert(reads, { position, facts, source, is_code(value) and value })
    end
  end
  return function(others)
    for _, read in ipairs(reads) do
      local position, facts, source, reached = read[1], read[2], read[3], read[4]
      local value = value_of(others[position], facts, source)
      if (reached or type(value) == "function") and not rawequal(value, reached) then return false end
    end
    return true
  end
end

return { of = fingerprint_of, watch = watch }

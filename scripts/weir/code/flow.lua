-- Reads the script's files, and notes which literals and functions flow into each variable, and which variables each
-- function reads. A value at run time cannot tell that: a prompt and a key from the environment are both just strings.
local Source = require "weir.code.source"
local bytecode = require "weir.code.bytecode"
local core = require "weir.core"

local getinfo, getupvalue = debug.getinfo, debug.getupvalue

---@class weir.FunctionFacts
---@field text string
---@field upvalues table<weir.ValueSource, integer> the number of each
---@field parameters weir.ValueSource[]
---@field reads weir.ValueSource[] outside it, each by its longest path of constant keys

---One pass through a function's instructions.
---@class weir.Pass
---@field prototype weir.Prototype
---@field facts weir.FunctionFacts
---@field file { facts: table<string, weir.FunctionFacts>, calls: weir.ValueSource[], module: weir.ValueSource? }
---@field is_top boolean
---@field upvalues table<integer, weir.ValueSource> from 0
---@field registers table<integer, weir.ValueSource?> the locals, and temporaries above them
---@field scopes weir.Local[] those that are open
---@field declared integer how many locals have begun
---@field latest? integer the temporary that was last written
---@field early? weir.ValueSource a local function, which is captured before it begins
---@field joins table<integer, table[]> by instruction: the registers and values that jumps bring there
---@field loads weir.ValueSource[]
---@field counts table<weir.ValueSource, integer> of loads that went no further
local Pass = {}
Pass.__index = Pass

local flow = { globals = Source.new {} }

local modules = Source.new {}
local UNKNOWN = Source.new { text = "?" }

---@return weir.ValueSource
function Pass:get(register) return self.registers[register] or UNKNOWN end

---What other functions assign counts only if it is plain text, so that counters and caches are no part of the code.
---@param target weir.ValueSource
---@param value weir.ValueSource
function Pass:assign(target, value)
  if target.root:is_computed() then return end
  local is_own = target.root.owner == self.facts or self.is_top
  if is_own or type(value.value) == "string" then target:assign(value) end
end

---@param register integer
---@param value weir.ValueSource
function Pass:set(register, value)
  if register < #self.scopes then return self:assign(self:get(register), value) end
  self.registers[register], self.latest = value, register
end

---@param source weir.ValueSource
---@return weir.ValueSource
function Pass:load(source)
  table.insert(self.loads, source)
  self.counts[source] = (self.counts[source] or 0) + 1
  return source
end

---To take a field of a table is not to read all of it.
---@param register integer
---@param key any
---@return weir.ValueSource
function Pass:enter(register, key)
  local holder = self:get(register)
  if holder == UNKNOWN then return UNKNOWN end
  if register >= #self.scopes and self.counts[holder] then self.counts[holder] = self.counts[holder] - 1 end
  return holder:field(key)
end

local function compute(operator, ...) return Source.new { text = operator, inputs = { ... } } end

---@return weir.ValueSource[]
function Pass:get_all(first, last)
  local values = {}
  for register = first, last do
    values[#values + 1] = self:get(register)
  end
  return values
end

function Pass:call(a, b, c)
  local callee, arguments = self:get(a), self:get_all(a + 1, b == 0 and self.latest or a + b - 1)
  local result = Source.new { callee = callee, inputs = arguments }
  table.insert(self.file.calls, result)
  -- A module that a function requires may or may not be loaded yet, which must make no difference.
  local name = self.is_top and callee == flow.globals:field "require" and arguments[1] and arguments[1].value
  for register = math.max(a + c - 2, a), a, -1 do
    self:set(register, name and modules:field(name) or result)
  end
end

local read_function

---@param register integer
---@param prototype weir.Prototype
function Pass:close_over(register, prototype)
  local upvalues = {}
  for number, capture in pairs(prototype.captures) do
    if capture.is_local and capture.index >= #self.scopes then self.early = Source.new { owner = self.facts } end
    local captured = capture.index < #self.scopes and self.registers[capture.index] or self.early
    upvalues[number] = capture.is_local and captured or self.upvalues[capture.index]
  end
  local facts = read_function(prototype, self.file, upvalues, false)
  for _, source in ipairs(facts.reads) do
    self:load(source)
  end
  self:set(register, Source.new { facts = facts, text = "function" })
end

---Returns whether the instruction takes a value from a table, or puts one there.
---@return boolean
function Pass:use_table(name, a, b, c, k, extra)
  local constants = self.prototype.constants
  local function stored() return k and Source.literal(constants[c]) or self:get(c) end
  local key_register = name == "SETTABLE" and b or (name == "GETTABLE" or name == "SELF" and not k) and c
  local key = key_register and self:get(key_register).value
  if name == "NEWTABLE" then
    self:set(a, Source.new { owner = self.facts })
  elseif name == "GETTABUP" then
    self:set(a, self:load(self.upvalues[b]:field(constants[c])))
  elseif name == "GETFIELD" or name == "GETI" or name == "GETTABLE" and key then
    self:set(a, self:load(self:enter(b, key or name == "GETI" and c or constants[c])))
  elseif name == "GETTABLE" then
    self:set(a, compute("[]", self:get(b)))
  elseif name == "SELF" then
    local object = self:get(b)
    self:set(a, object == UNKNOWN and UNKNOWN or self:load(object:field(key or constants[c])))
    self:set(a + 1, object)
  elseif name == "SETTABUP" then
    self:assign(self.upvalues[a]:field(constants[b]), stored())
  elseif name == "SETFIELD" or name == "SETI" or name == "SETTABLE" and key then
    self:assign(self:enter(a, key or name == "SETI" and b or constants[b]), stored())
  elseif name == "SETLIST" then
    for offset, value in ipairs(self:get_all(a + 1, b == 0 and self.latest or a + b)) do
      self:assign(self:get(a):field(c + (k and extra << 8 or 0) + offset), value)
    end
  else
    return name == "SETTABLE"
  end
  return true
end

local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local WITH_REGISTER = set_of "ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR"
local WITH_CONSTANT = set_of "ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK"
local WITH_IMMEDIATE = set_of "ADDI SHRI SHLI UNM BNOT NOT"
local SIGNED_OFFSET, JUMP_OFFSET = 0xFFFF, 0xFFFFFF

---The value that the instruction puts in its first register, if it does no more than that.
---@return weir.ValueSource?
function Pass:evaluate(name, a, b, c, wide, extra)
  local constants = self.prototype.constants
  if name == "MOVE" or name == "TESTSET" then return self:get(b) end
  if name == "LOADI" or name == "LOADF" then return Source.literal(wide - SIGNED_OFFSET) end
  if name == "LOADK" or name == "LOADKX" then return Source.literal(constants[name == "LOADK" and wide or extra]) end
  if name == "LOADTRUE" or name == "LOADFALSE" or name == "LFALSESKIP" then
    return Source.literal(name == "LOADTRUE")
  end
  if name == "GETUPVAL" then return self:load(self.upvalues[b]) end
  if name == "CONCAT" then return Source.new { text = name, inputs = self:get_all(a, a + b - 1) } end
  if WITH_REGISTER[name] then return compute(name, self:get(b), self:get(c)) end
  if WITH_CONSTANT[name] then return compute(name, self:get(b), Source.literal(constants[c])) end
  if WITH_IMMEDIATE[name] then return compute(name .. c, self:get(b)) end
  return name == "LEN" and UNKNOWN or nil
end

---@param position integer
function Pass:run_instruction(position)
  local instruction = self.prototype.code[position]
  local name, a, b, c, k = bytecode.decode(instruction)
  local wide, extra = instruction >> 15, (self.prototype.code[position + 1] or 0) >> 7
  local value = self:evaluate(name, a, b, c, wide, extra)
  if value then return self:set(a, value) end
  if self:use_table(name, a, b, c, k, extra) then return end
  if name == "CALL" or name == "TAILCALL" then
    self:call(a, b, name == "CALL" and c or 0)
  elseif name == "CLOSURE" then
    self:close_over(a, self.prototype.inner[wide])
  elseif name == "SETUPVAL" then
    self:assign(self.upvalues[b], self:get(a))
  elseif name == "LOADNIL" or name == "VARARG" or name == "FORPREP" or name == "TFORPREP" then
    -- The variables of a loop take their values from its source, which is input and not code.
    for register in pairs(self.registers) do
      if register >= math.max(a, #self.scopes) then self.registers[register] = nil end
    end
    self.latest = a
  elseif name == "JMP" and self.latest then
    local target = position + 1 + (instruction >> 7) - JUMP_OFFSET
    self.joins[target] = self.joins[target] or {}
    table.insert(self.joins[target], { self.latest, self:get(self.latest) })
  elseif self.is_top and self.file.module and (name == "RETURN1" or name == "RETURN" and b ~= 1) then
    self.file.module:assign(self:get(a))
  end
end

---Both sides of an `and` or `or` end up in one register, which may then become a local.
---@param position integer
function Pass:arrive(position)
  local scopes, locals = self.scopes, self.prototype.locals
  for _, join in ipairs(self.joins[position] or {}) do
    local register, value = table.unpack(join)
    if register >= #scopes and value ~= self:get(register) then
      self:set(register, Source.new { inputs = { value, self:get(register) } })
    end
  end
  while true do
    while scopes[1] and scopes[#scopes].to <= position do
      table.remove(scopes)
    end
    local beginning = locals[self.declared + 1]
    if not beginning or beginning.from > position then return end
    local variable = self.early or Source.new { owner = self.facts }
    variable:assign(self:get(#scopes))
    self.registers[#scopes], self.early, self.latest, self.declared = variable, nil, nil, self.declared + 1
    table.insert(scopes, beginning)
    if self.declared <= self.prototype.parameter_count then table.insert(self.facts.parameters, variable) end
  end
end

---@param prototype weir.Prototype
---@param file table
---@param upvalues table<integer, weir.ValueSource>
---@param is_top boolean
---@return weir.FunctionFacts
function read_function(prototype, file, upvalues, is_top)
  local facts = { text = prototype.text, upvalues = {}, parameters = {}, reads = {} }
  for number, variable in pairs(upvalues) do
    facts.upvalues[variable] = number + 1
  end
  local pass = { prototype = prototype, facts = facts, file = file, is_top = is_top, upvalues = upvalues, declared = 0 }
  pass.registers, pass.scopes, pass.joins, pass.loads, pass.counts = {}, {}, {}, {}, {}
  setmetatable(pass, Pass)
  for position = 0, prototype.size - 1 do
    pass:arrive(position)
    pass:run_instruction(position)
  end
  for _, source in ipairs(pass.loads) do
    if pass.counts[source] > 0 and facts.upvalues[source.root] then table.insert(facts.reads, source) end
    pass.counts[source] = 0
  end
  file.facts[prototype.key] = facts
  return facts
end

---@param call weir.ValueSource
local function pass_arguments(call)
  for _, callee in ipairs(call.inputs[1] and call.callee:origins() or {}) do
    for position, parameter in ipairs(callee.facts and callee.facts.parameters or {}) do
      parameter.arguments = parameter.arguments or {}
      table.insert(parameter.arguments, call.inputs[position])
    end
  end
end

---@type table<string, table<string, weir.FunctionFacts>> by the name of a file, and the key of a function
local known = {}
local files_read = 0

local function read_new_files()
  local calls, names = {}, {}
  for name, chunk in pairs(core.chunks) do
    if type(name) == "string" then names[chunk] = name end
  end
  for index = files_read + 1, #core.chunks do
    local chunk = core.chunks[index]
    local source, prototype = getinfo(chunk, "S").source, bytecode.read(chunk)
    known[source] = known[source] or {}
    local file = { facts = known[source], calls = calls, module = names[chunk] and modules:field(names[chunk]) }
    read_function(prototype, file, flow.upvalues_of(chunk), true)
    files_read = index
  end
  for _, call in ipairs(calls) do
    pass_arguments(call)
  end
end

---@param fn function whose enclosing code is not at hand
---@return table<integer, weir.ValueSource>
function flow.upvalues_of(fn)
  local upvalues = {}
  for number = 1, getinfo(fn, "u").nups do
    upvalues[number - 1] = getupvalue(fn, number) == "_ENV" and flow.globals or Source.new {}
  end
  return upvalues
end

---@param fn function of Lua
---@return weir.FunctionFacts
function flow.facts_of(fn)
  if files_read < #core.chunks then read_new_files() end
  local prototype = bytecode.read(fn)
  local facts = (known[getinfo(fn, "S").source] or {})[prototype.key]
  return facts or read_function(prototype, { facts = {}, calls = {} }, flow.upvalues_of(fn), false)
end

return flow

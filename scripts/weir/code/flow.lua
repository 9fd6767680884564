-- Reads a function's bytecode, and notes which literals and functions flow into each variable, and which variables
-- it reads. A value at run time cannot tell that: a prompt and a key from the environment are both just strings.
local Source = require "weir.code.source"
local bytecode = require "weir.code.bytecode"
local library = require "weir.code.library"

---@class weir.FunctionFacts
---@field text string
---@field upvalues table<weir.ValueSource, integer> the number of each
---@field parameters weir.ValueSource[]
---@field reads weir.ValueSource[] outside it, each by its longest path of constant keys

---What is found in one file.
---@class weir.FileFacts
---@field facts table<string, weir.FunctionFacts> by the key of each function
---@field calls weir.ValueSource[]
---@field loops { iterator: weir.ValueSource, key: weir.ValueSource, value: weir.ValueSource }[]
---@field imports { name: string, is_path: boolean }[]
---@field module? weir.ValueSource what it returns

---The condition of a branch or the iterator of a loop, which has a say in what is assigned under it.
---@class weir.Guard
---@field source weir.ValueSource
---@field from integer
---@field to integer
---@field depth? integer of a condition: how many locals there were

---One pass through a function's instructions.
---@class weir.Pass
---@field prototype weir.Prototype
---@field facts weir.FunctionFacts
---@field file weir.FileFacts
---@field is_top boolean
---@field upvalues table<integer, weir.ValueSource> from 0
---@field registers table<integer, weir.ValueSource?> the locals, and temporaries above them
---@field scopes weir.Local[] those that are open
---@field declared integer how many locals have begun
---@field latest? integer the temporary that was last written
---@field early? weir.ValueSource a local function, which is captured before it begins
---@field joins table<integer, table[]> by instruction: the registers and values that jumps bring there
---@field position integer
---@field guards weir.Guard[]
---@field tested? weir.ValueSource by the instruction before a jump
---@field loads weir.ValueSource[]
---@field counts table<weir.ValueSource, integer> of loads that went no further
local Pass = {}
Pass.__index = Pass

local flow = {}

local globals, modules = library.globals, library.modules
local UNKNOWN = Source.new { text = "?" }

---@return weir.ValueSource
function Pass:get(register) return self.registers[register] or UNKNOWN end

local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local function compute(operator, ...) return Source.new { text = operator, inputs = { ... } } end

---@return weir.ValueSource
function Pass:declare() return Source.new { owner = self.facts, born = self.position } end

---@param target weir.ValueSource
---@return boolean
function Pass:owns(target) return target.root.owner == self.facts or self.is_top end

---What other functions assign counts only if it is a plain text, number or function, so that counters, flags and caches
---are no part of the code.
---@param target weir.ValueSource
---@param value weir.ValueSource
function Pass:assign(target, value)
  if target.root:is_computed() then return end
  if not self:owns(target) then
    if value.facts or type(value.value) == "string" or type(value.value) == "number" then target:assign(value) end
    return
  end
  target:assign(value)
  for _, guard in ipairs(self.guards) do
    if guard.from >= (target.root.born or 0) then target:assign(compute("if", guard.source)) end
  end
end

---Under a computed key.
---@param holder weir.ValueSource
---@param key weir.ValueSource
---@param value weir.ValueSource
function Pass:store(holder, key, value)
  if holder.root:is_computed() then return end
  if self:owns(holder) then return self:assign(holder:field(Source.ANY_KEY), compute("[]=", key, value)) end
  holder.stored = holder.stored or {}
  table.insert(holder.stored, value)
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

---@return weir.ValueSource[]
function Pass:get_all(first, last)
  local values = {}
  for register = first, last do
    values[#values + 1] = self:get(register)
  end
  return values
end

local IMPORTS = set_of "require dofile weir.threads"

function Pass:call(a, b, c)
  local callee, arguments = self:get(a), self:get_all(a + 1, b == 0 and self.latest or a + b - 1)
  local result = Source.new { callee = callee, inputs = arguments }
  table.insert(self.file.calls, result)
  local called = library.name_by_alias(callee)
  if called == "table.insert" and arguments[2] then self:store(arguments[1], UNKNOWN, arguments[#arguments]) end
  local name = IMPORTS[called] and arguments[1] and arguments[1].value
  if type(name) == "string" then
    table.insert(self.file.imports, { name = name, is_path = called == "dofile" })
    result = self:load(modules:field(name))
  end
  for register = math.max(a + c - 2, a), a, -1 do
    self:set(register, result)
  end
end

local read_function

---@param register integer
---@param prototype weir.Prototype
function Pass:close_over(register, prototype)
  local upvalues = {}
  for number, capture in pairs(prototype.captures) do
    if capture.is_local and capture.index >= #self.scopes then self.early = self:declare() end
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
  local key_register
  if name == "SETTABLE" then
    key_register = b
  elseif name == "GETTABLE" or (name == "SELF" and not k) then
    key_register = c
  end
  local key = key_register and self:get(key_register).value
  if name == "NEWTABLE" then
    self:set(a, self:declare())
  elseif name == "GETTABUP" then
    self:set(a, self:load(self.upvalues[b]:field(constants[c])))
  elseif name == "GETFIELD" or name == "GETI" or name == "GETTABLE" and key then
    self:set(a, self:load(self:enter(b, key or name == "GETI" and c or constants[c])))
  elseif name == "GETTABLE" then
    self:set(a, compute("[]", self:get(b), self:get(c)))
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
  elseif name == "SETTABLE" then
    self:store(self:get(a), self:get(b), stored())
  else
    return false
  end
  return true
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
  if name == "LOADI" then return Source.literal(wide - SIGNED_OFFSET) end
  if name == "LOADF" then return Source.literal(wide - SIGNED_OFFSET + 0.0) end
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

local COMPARES_REGISTERS, COMPARES_IMMEDIATE = set_of "EQ LT LE", set_of "EQI LTI LEI GTI GEI"

---What decides whether the jump after the instruction is taken.
---@return weir.ValueSource?
function Pass:condition(name, a, b, k)
  local operator = name .. tostring(k)
  if name == "TEST" or name == "TESTSET" then return compute(operator, self:get(name == "TEST" and a or b)) end
  if name == "EQK" then return compute(operator, self:get(a), Source.literal(self.prototype.constants[b])) end
  if COMPARES_REGISTERS[name] then return compute(operator, self:get(a), self:get(b)) end
  return COMPARES_IMMEDIATE[name] and compute(operator .. b, self:get(a)) or nil
end

---@param target integer
---@param tested weir.ValueSource?
function Pass:jump(target, tested)
  local choices = { self.latest and self:get(self.latest) }
  for _, guard in ipairs(self.guards) do
    if guard.depth == #self.scopes then table.insert(choices, compute("if", guard.source)) end
    -- A jump over the `else` branch.
    if guard.depth and guard.to == self.position + 1 then guard.to = math.max(target, guard.to) end
  end
  if tested then
    table.insert(self.guards, { source = tested, from = self.position, to = target, depth = #self.scopes })
  end
  if not self.latest then return end
  self.joins[target] = self.joins[target] or {}
  table.insert(self.joins[target], { self.latest, choices })
end

---The variables of a loop are like parameters: its source is input, and not the code of its body.
---@param a integer
---@param length integer
function Pass:begin_loop(a, length)
  local loop = { iterator = self:get(a), key = Source.new {}, value = Source.new {} }
  self.registers[a + 4], self.registers[a + 5] = loop.key, loop.value
  table.insert(self.file.loops, loop)
  table.insert(self.guards, { source = loop.iterator, from = self.position, to = self.position + 1 + length })
end

---@param position integer
function Pass:run_instruction(position)
  local instruction = self.prototype.code[position]
  local name, a, b, c, k = bytecode.decode(instruction)
  local wide, extra = instruction >> 15, (self.prototype.code[position + 1] or 0) >> 7
  local tested = self.tested
  self.tested = self:condition(name, a, b, k)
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
    for register in pairs(self.registers) do
      if register >= math.max(a, #self.scopes) then self.registers[register] = nil end
    end
    self.latest = a
    if name == "TFORPREP" then self:begin_loop(a, wide) end
  elseif name == "JMP" then
    self:jump(position + 1 + (instruction >> 7) - JUMP_OFFSET, tested)
  elseif self.is_top and self.file.module and (name == "RETURN1" or name == "RETURN" and b ~= 1) then
    self.file.module:assign(self:get(a))
  end
end

---Both sides of an `and` or `or` end up in one register, which may then become a local.
---@param position integer
function Pass:arrive(position)
  local scopes, locals = self.scopes, self.prototype.locals
  self.position = position
  for index = #self.guards, 1, -1 do
    if self.guards[index].to <= position then table.remove(self.guards, index) end
  end
  for _, join in ipairs(self.joins[position] or {}) do
    local register, choices = table.unpack(join)
    if register >= #scopes and choices[1] ~= self:get(register) then
      self:set(register, Source.new { inputs = { self:get(register), table.unpack(choices) } })
    end
  end
  while true do
    while scopes[1] and scopes[#scopes].to <= position do
      table.remove(scopes)
    end
    local beginning = locals[self.declared + 1]
    if not beginning or beginning.from > position then return end
    local variable = self.early or self:declare()
    variable:assign(self:get(#scopes))
    self.registers[#scopes], self.early, self.latest, self.declared = variable, nil, nil, self.declared + 1
    table.insert(scopes, beginning)
    if self.declared <= self.prototype.parameter_count then table.insert(self.facts.parameters, variable) end
  end
end

---@param prototype weir.Prototype
---@param file weir.FileFacts
---@param upvalues table<integer, weir.ValueSource>
---@param is_top boolean
---@return weir.FunctionFacts
function read_function(prototype, file, upvalues, is_top)
  local facts = { text = prototype.text, upvalues = {}, parameters = {}, reads = {} }
  for number, variable in pairs(upvalues) do
    facts.upvalues[variable] = number + 1
  end
  local pass = { prototype = prototype, facts = facts, file = file, is_top = is_top, upvalues = upvalues, declared = 0 }
  pass.registers, pass.scopes, pass.joins, pass.loads, pass.counts, pass.guards = {}, {}, {}, {}, {}, {}
  setmetatable(pass, Pass)
  for position = 0, prototype.size - 1 do
    pass:arrive(position)
    pass:run_instruction(position)
  end
  for _, source in ipairs(pass.loads) do
    local is_outside = facts.upvalues[source.root] or source.root == modules
    if pass.counts[source] > 0 and is_outside then table.insert(facts.reads, source) end
    pass.counts[source] = 0
  end
  file.facts[prototype.key] = facts
  return facts
end

---Reads a function whose enclosing code is not at hand, such as a whole file.
---@param fn function
---@param file weir.FileFacts
---@param is_top boolean
---@return weir.FunctionFacts
function flow.read(fn, file, is_top)
  local upvalues = {}
  for number = 1, debug.getinfo(fn, "u").nups do
    upvalues[number - 1] = debug.getupvalue(fn, number) == "_ENV" and globals or Source.new {}
  end
  return read_function(bytecode.read(fn), file, upvalues, is_top)
end

return flow

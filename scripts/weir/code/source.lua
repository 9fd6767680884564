-- Where a value in a script may come from, as far as its text tells: a graph of variables, fields and expressions.

-- `node = node.next` would lead to ever longer paths.
local MAX_DEPTH = 6

---@class weir.ValueSource
---@field inputs weir.ValueSource[] what is assigned to it, or what it is computed from
---@field fields table<any, weir.ValueSource>
---@field root weir.ValueSource itself, unless it is a field
---@field depth integer
---@field parent? weir.ValueSource
---@field key? any
---@field is_assigned? boolean it is a field, and it or one of its own fields is assigned to
---@field owner? weir.FunctionFacts that declares it
---@field born? integer the instruction of its owner that does so
---@field stored? weir.ValueSource[] what other functions than its owner put in it under computed keys
---@field text? string of a literal or an operator
---@field value? any of a literal
---@field facts? weir.FunctionFacts of a function
---@field callee? weir.ValueSource of a call, whose inputs are the arguments
---@field arguments? weir.ValueSource[] that calls pass to this parameter, or a loop to this variable
local Source = {}
Source.__index = Source

-- The field that stands for all whose keys are computed.
Source.ANY_KEY = "\0any"

---@param self table
---@return weir.ValueSource
function Source.new(self)
  self.inputs, self.fields, self.root, self.depth = self.inputs or {}, {}, self.root or self, self.depth or 0
  return setmetatable(self, Source)
end

---@param value string|number|boolean|nil
---@return weir.ValueSource
function Source.literal(value) return Source.new { value = value, text = ("%q"):format(value) } end

---@param key any
---@return weir.ValueSource
function Source:field(key)
  self.fields[key] = self.fields[key]
    or Source.new { parent = self, key = key, root = self.root, depth = self.depth + 1 }
  return self.fields[key]
end

---@param value weir.ValueSource
function Source:assign(value)
  table.insert(self.inputs, value)
  local field = self
  while field and field.parent do
    field.is_assigned, field = true, field.parent
  end
end

---Whether the value is made by an expression, so that its parts have no sources of their own.
---@return boolean
function Source:is_computed() return (self.text or self.callee) ~= nil end

---Calls `visit` with what a field is in each of the values that its table may be, and whether that is by way of a
---parameter.
---@param visit fun(other: weir.ValueSource, is_passed: boolean)
function Source:each_alias(visit)
  if not self.parent then return end
  local function visit_field(holder, is_passed)
    if holder:is_computed() then return visit(holder, is_passed) end
    if holder.depth < MAX_DEPTH then visit(holder:field(self.key), is_passed) end
  end
  if self.parent:is_computed() then return visit(self.parent, false) end
  self.parent:each_origin(visit_field)
end

---Calls `visit` with each source that this one may simply be.
---@param visit fun(other: weir.ValueSource, is_passed: boolean)
function Source:each_origin(visit)
  if self:is_computed() then return end
  for _, input in ipairs(self.inputs) do
    visit(input, false)
  end
  for _, argument in ipairs(self.arguments or {}) do
    visit(argument, true)
  end
  self:each_alias(visit)
end

---The sources that this one may be, through any number of assignments, itself included.
---@return weir.ValueSource[]
function Source:origins()
  local found, is_found = { self }, { [self] = true }
  local function add(other)
    if not is_found[other] then
      found[#found + 1], is_found[other] = other, true
    end
  end
  for _, each in ipairs(found) do
    each:each_origin(add)
  end
  return found
end

return Source

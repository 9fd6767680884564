-- Reads what string.dump gives. The input is always this Lua's own, so it is not checked.
local bytecode = {}

---@class weir.Local
---@field name string
---@field from integer the first instruction at which it is in scope, counted from 0
---@field to integer the first at which it no longer is

---@class weir.Prototype
---@field key string tells it from the others in its file
---@field text string its instructions and constants, and those of the functions in it; no names or lines
---@field parameter_count integer
---@field code integer[] from 0
---@field size integer
---@field constants table<integer, any> from 0
---@field captures table<integer, { is_local: boolean, index: integer }> from 0: where each upvalue comes from
---@field captures_text string
---@field inner table<integer, weir.Prototype> from 0
---@field lines table<integer, integer> by instruction
---@field locals weir.Local[]

local OPCODES =
  [[MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP GETTABLE
  GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK
  SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC JMP
  EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL
  TFORLOOP SETLIST CLOSURE VARARG VARARGPREP EXTRAARG]]

local NAMES = {}
for name in OPCODES:gmatch "%S+" do
  NAMES[#NAMES + 1] = name
end

-- The signature, the format's marks and samples of its numbers, and the count of upvalues.
local HEADER_SIZE = 4 + 2 + 6 + 3 + string.packsize "jn" + 1

local FALSE, TRUE, INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 1, 17, 3, 19, 4, 20
local ABSOLUTE_LINE = -128

---@param instruction integer
---@return string name
---@return integer a
---@return integer b
---@return integer c
---@return boolean k
function bytecode.decode(instruction)
  local a, b, c = instruction >> 7 & 0xFF, instruction >> 16 & 0xFF, instruction >> 24
  return NAMES[(instruction & 0x7F) + 1], a, b, c, instruction & 0x8000 ~= 0
end

---@param fn function of Lua
---@return weir.Prototype
function bytecode.read(fn)
  local dump, at = string.dump(fn), HEADER_SIZE + 1

  local function take(format)
    local value
    value, at = string.unpack(format, dump, at)
    return value
  end

  local function take_count()
    local count, byte = 0, 0
    while byte < 0x80 do
      byte = take "B"
      count = count << 7 | byte & 0x7F
    end
    return count
  end

  local function take_string()
    local size = take_count()
    if size == 0 then return nil end
    at = at + size - 1
    return dump:sub(at - size + 1, at - 1)
  end

  ---Returns the entries, from 0, and their count.
  local function take_list(take_one, ...)
    local list, count = {}, take_count()
    for index = 0, count - 1 do
      list[index] = take_one(...)
    end
    return list, count
  end

  local function take_constant()
    local tag = take "B"
    if tag == INTEGER then return take "j" end
    if tag == FLOAT then return take "n" end
    if tag == SHORT_STRING or tag == LONG_STRING then return take_string() end
    if tag == TRUE or tag == FALSE then return tag == TRUE end
  end

  local function take_capture() return { is_local = take "B" == 1, index = take "Bx" } end

  local function take_lines(line)
    local lines, count = take_list(take, "b")
    local absolute = {}
    for _ = 1, take_count() do
      local position = take_count()
      absolute[position] = take_count()
    end
    for position = 0, count - 1 do
      line = lines[position] == ABSOLUTE_LINE and absolute[position] or line + lines[position]
      lines[position] = line
    end
    return lines
  end

  local function take_prototype()
    take_string()
    local key_from, first_line = at, take_count()
    take_count()
    local text_from = at
    local self = { parameter_count = take "Bxx", locals = {} }
    self.code, self.size = take_list(take, "I4")
    self.constants = take_list(take_constant)
    local texts = { dump:sub(text_from, at - 1) }
    local captures_from = at
    self.captures = take_list(take_capture)
    self.key, self.captures_text = dump:sub(key_from, at - 1), dump:sub(captures_from, at - 1)
    local inner, inner_count = take_list(take_prototype)
    -- Where a function's own upvalues come from depends on the code around it, so only that of inner functions counts.
    for index = 0, inner_count - 1 do
      table.insert(texts, inner[index].captures_text .. inner[index].text)
    end
    self.inner, self.text, self.lines = inner, table.concat(texts), take_lines(first_line)
    for index = 1, take_count() do
      self.locals[index] = { name = take_string(), from = take_count(), to = take_count() }
    end
    take_list(take_string)
    return self
  end

  return take_prototype()
end

return bytecode

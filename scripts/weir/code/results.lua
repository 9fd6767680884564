-- Tells whether the script uses what a C function returns, as in `assert(file:write(text))`, or drops it.
--
-- Lua does not say, so the answer is read from the instruction that made the call.
local bytecode = require "weir.code.bytecode"

local getinfo, getlocal = debug.getinfo, debug.getlocal

---@type table<function, weir.Prototype>
local prototypes = setmetatable({}, { __mode = "k" })

---The register that holds the function which the frame at `level` is calling. It is the first that Lua does not show.
---@param level integer
---@return integer
local function register_of_call(level)
  local count = 0
  while getlocal(level + 1, count + 1) do
    count = count + 1
  end
  return count
end

---Nil if the results are passed on by `return`. Of calls that cannot be told apart, one that drops them decides.
---@param prototype weir.Prototype
---@param line integer
---@param register integer
---@param called string|false|nil the key by which the function was found; false for a variable, nil if that is unknown
---@return boolean?
local function is_used_at(prototype, line, register, called)
  local is_used = true ---@type boolean?
  local field, is_found
  for position = 0, prototype.size - 1 do
    local name, a, _, c, k = bytecode.decode(prototype.code[position])
    if a == register then
      local may_be_it = prototype.lines[position] == line and (field == called or called == nil)
      if may_be_it and name == "CALL" and c == 1 then return false end
      if may_be_it and name == "TAILCALL" then is_used = nil end
      is_found = is_found or may_be_it and name:find "CALL"
      field = (name == "GETFIELD" or name == "GETTABUP" or name == "SELF" and k) and prototype.constants[c]
    end
  end
  -- With many constants, or a computed key, the function is fetched in another way.
  if not is_found and called ~= nil then return is_used_at(prototype, line, register, nil) end
  return is_used
end

---To be called by the C function itself.
---@return boolean
local function are_used()
  for level = 3, math.maxinteger do
    local caller = getinfo(level, "Slf")
    if not caller then break end
    -- What a task returns may never be looked at.
    if caller.what == "C" then return caller.func == pcall or caller.func == xpcall end
    prototypes[caller.func] = prototypes[caller.func] or bytecode.read(caller.func)
    local callee = getinfo(level - 1, "n")
    local called = callee.name and callee.namewhat ~= "local" and callee.namewhat ~= "upvalue" and callee.name
    local is_used = is_used_at(prototypes[caller.func], caller.currentline, register_of_call(level), called)
    if is_used ~= nil then return is_used end
  end
  return false
end

return { are_used = are_used }

-- Checks what weir.run is given, and puts it in the form that the driver takes.
local driver = require "weir.driver.process"
local support = require "weir.support"
local weir = require "weir"

local command = {}

---@param value any
---@param name string
---@return string
function command.check_text(value, name)
  if type(value) == "number" then return tostring(value) end
  if type(value) ~= "string" or value:find("\0", 1, true) then support.bad(value, name, "a string with no NUL byte") end
  return value
end

---Calls `check` on each entry up to the last, so that a nil among them is refused and does not end the list.
---@param list table
---@param check fun(entry: any, position: integer): any
---@return any[]
local function check_each(list, check)
  local checked = {}
  for key in pairs(list) do
    if math.type(key) ~= "integer" and key ~= "n" then
      support.bad(list, "command", "a list of words; options go in a table of their own")
    end
    if key ~= "n" then checked[#checked + 1] = check(list[#checked + 1], #checked + 1) end
  end
  if #checked == 0 then support.misuse "bad command: it is empty" end
  return checked
end

local function check_word(word, position)
  if type(word) == "string" and not word:find("\0", 1, true) then return word end
  return command.check_text(word, ("word %d of the command"):format(position))
end

local function check_stage(words)
  if type(words) ~= "table" then support.bad(words, "stage of a pipeline", "a list of words") end
  return check_each(words, check_word)
end

---The words of each stage.
---@param given any
---@return string[][]
function command.stages(given)
  if type(given) == "string" then return { { "/bin/sh", "-c", "--", command.check_text(given, "command") } } end
  if type(given) ~= "table" then support.bad(given, "command", "a list of words, a list of those, or a string") end
  if type(given[1]) ~= "table" then return { check_stage(given) } end
  if #given > driver.max_stages then
    support.misuse(("bad command: a pipeline can have at most %d stages"):format(driver.max_stages))
  end
  return check_each(given, check_stage)
end

---Each name's "name=value", or false to remove it.
---@param env any
---@param moves boolean the child has a directory of its own, so our PWD would mislead it
---@return table<string, string|false>?
function command.variables(env, moves)
  if env == nil then return moves and { PWD = false } or nil end
  if type(env) ~= "table" then support.bad(env, "env", "a table of values by name") end
  local variables = moves and { PWD = false } or {} ---@type table<string, string|false>
  for name, value in pairs(env) do
    if type(name) ~= "string" or not name:find "^[^=%z]+$" then
      support.bad(name, "name in env", "a name with no '='")
    end
    variables[name] = value and name .. "=" .. command.check_text(value, "env." .. name)
  end
  return variables
end

---The path of an option of the form `{ file = path }`, or nil if it has another form.
---@param option any
---@param name string
---@return string?
function command.file_of(option, name)
  if type(option) ~= "table" or getmetatable(option) then return nil end
  local path = command.check_text(support.options(option, { "file" }).file, name .. ".file")
  return path ~= "" and path or support.bad(path, name .. ".file", "a file name")
end

local REDIRECTIONS = { 'exec "$@" <"$0"', 'exec "$@" >"$0"', 'exec "$@" 2>"$0"' }

---Opening a named pipe waits for its other end, so a shell in the child does that, where it can be stopped.
---@async
---@param stages string[][] changed to that end
---@param stream integer 1 to 3, for stdin to stderr
---@param target boolean|string
---@param moves boolean the child has a directory of its own
---@return boolean|string target for the driver
function command.redirect(stages, stream, target, moves)
  if type(target) ~= "string" or target:find "^/dev/" then return target end
  if (weir.fs.stat(target) or {}).type ~= "fifo" then return target end
  if moves and target:sub(1, 1) ~= "/" then support.bad(target, "file", "a full path, for a named pipe with `cwd`") end
  for i = stream == 2 and #stages or 1, stream == 1 and 1 or #stages do
    stages[i] = { "/bin/sh", "-c", REDIRECTIONS[stream], target, table.unpack(stages[i]) }
  end
  return "/dev/null"
end

local MAX_SHOWN = 200

---A stage, for messages.
---@param given string|table the command as the script gave it
---@param words string[]
---@return string
function command.show(given, words)
  local present, shown = require "weir.common.present", {}
  -- Words are masked one by one, since a secret may have a space in it.
  for i, word in ipairs(type(given) == "string" and { given } or words) do
    shown[i] = present.is_secret_entry(words, i) and present.MASK or support.mask(word, MAX_SHOWN + 1)
  end
  return (present.abridged(table.concat(shown, " "), MAX_SHOWN):gsub("%c", " "))
end

return command

-- What weir's subcommands share: reading their words, and ending with a message.
local core = require "weir.core"
local present = require "weir.common.present"
local weir = require "weir"

local common = {}

---@param message string
---@param status? integer
---@return any never
function common.fail(message, status)
  io.stderr:write("weir: ", present.lines(message), "\n")
  return os.exit(status or 1)
end

---@param value any
function common.print_json(value) io.write(weir.json.encode(present.plain(value)), "\n") end

---@class weir.Subcommand
---@field name string
---@field usage string
---@field options table<string, "flag"|"value">
---@field run async fun(words: string[], options: table<string, any>, refuse: fun(problem: string))

---@param command weir.Subcommand
---@param refuse fun(problem: string)
---@return string[] words
---@return table<string, any> options
local function read_words(command, refuse, ...)
  local given, words, options, position = { ... }, {}, {}, 1
  while given[position] and given[position] ~= "--" do
    local word = given[position]
    local name, equals, value = word:match "^%-%-([^=]*)(=?)(.*)"
    if word == "--help" or word == "-h" then
      io.write(command.usage)
      os.exit(0)
    elseif not name then
      table.insert(words, word)
    elseif command.options[name] == "value" then
      position = position + 1 - #equals
      options[name] = equals == "=" and value
        or given[position]
        or refuse(("a value is missing after '%s'"):format(word))
    else
      options[name] = command.options[name] and equals == "" or refuse(("unknown option '%s'"):format(word))
    end
    position = position + 1
  end
  return table.move(given, position + 1, #given, #words + 1, words), options
end

---The main task of a command.
---@param command weir.Subcommand
---@return async fun(...: string)
function common.main(command)
  local function refuse(problem) common.fail(("%s; see weir %s --help"):format(problem, command.name), 2) end
  ---@async
  return function(...)
    local words, options = read_words(command, refuse, ...)
    local ok, err = pcall(command.run, words, options, refuse)
    core.check_cancelled()
    if not ok then common.fail(core.error_text(err)) end
  end
end

return common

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

---"unknown WHAT 'word'", with the nearest of the names if one is near.
---@param what string
---@param word string
---@param names string[]
---@param prefix? string of the word and of each name, such as "--"
---@return string
function common.unknown(what, word, names, prefix)
  table.sort(names)
  local nearest = core.nearest(word, names)
  local advice = nearest and (" (did you mean '%s%s'?)"):format(prefix or "", nearest) or ""
  return ("unknown %s '%s%s'%s"):format(what, prefix or "", word, advice)
end

---A "list" may be repeated. A "switch" is a flag that may also be given "true" or "false".
---@alias weir.OptionKind "flag"|"value"|"list"|"switch"

---@class weir.Syntax
---@field options table<string, weir.OptionKind> by long name
---@field aliases? table<string, string> long names by whole words, such as "-k"
---@field ends_at_operand? boolean the words from the first operand on are operands

---@class weir.Subcommand: weir.Syntax
---@field name string
---@field usage string
---@field run async fun(words: string[], options: table<string, any>, refuse: fun(problem: string))

---@param syntax weir.Syntax
---@param word string
---@return string
local function unknown_option(syntax, word)
  local names = { "help" }
  for name in pairs(syntax.options) do
    table.insert(names, name)
  end
  local name = word:match "^%-%-([^=]+)"
  return name and common.unknown("option", name, names, "--") or ("unknown option '%s'"):format(word)
end

---Splits a command line into operands and options. `help` among the options says that the usage is asked for.
---@param syntax weir.Syntax
---@param given string[]
---@param refuse fun(problem: string)
---@return string[] words
---@return table<string, any> options
function common.read_words(syntax, given, refuse)
  local words, options, position = {}, {}, 1
  while given[position] and given[position] ~= "--" do
    local word, following = given[position], given[position + 1]
    local name, equals, value = word:match "^%-%-([^=]*)(=?)(.*)"
    name = (syntax.aliases or {})[name and "--" .. name or word] or name
    local kind, is_attached = syntax.options[name], equals == "="
    if word == "--help" or word == "-h" then
      options.help = true
      return words, options
    elseif not name and not word:find "^%-%a" then
      if syntax.ends_at_operand then return table.move(given, position, #given, 1, words), options end
      table.insert(words, word)
    elseif not kind then
      refuse(unknown_option(syntax, word))
    elseif kind == "flag" then
      options[name] = not is_attached or refuse(("--%s takes no value"):format(name))
    elseif kind == "switch" and not is_attached and following ~= "true" and following ~= "false" then
      options[name] = "true"
    else
      if not is_attached then
        position, value = position + 1, following or refuse(("a value is missing after '%s'"):format(word))
      end
      if kind == "list" then
        options[name] = options[name] or {}
        table.insert(options[name], value)
      else
        options[name] = value
      end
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
    local words, options = common.read_words(command, { ... }, refuse)
    if options.help then
      io.write(command.usage)
      os.exit(0)
    end
    local ok, err = pcall(command.run, words, options, refuse)
    core.check_cancelled()
    if not ok and core.is_drain(err) then error(err, 0) end
    if not ok then common.fail(core.error_text(err)) end
  end
end

return common

-- weir each. bindings/program/cli.c has taken -j, --resume and weir's other own options already.
local Run = require "weir.commands.each.run"
local common = require "weir.commands.common"
local core = require "weir.core"
local items = require "weir.commands.each.items"
local present = require "weir.common.present"
local support = require "weir.support"
local template = require "weir.commands.each.template"
local weir = require "weir"

local USAGE = [[
usage: weir each [options] -- COMMAND...

Runs the command once for each line of standard input. No shell is involved, so a line stays one word.
In the command, {} is the line, {.} that without its extension, {/} its last part, {//} its directory,
and {/.} its last part without the extension. With none of these, the line is the last word.

  -j N                how many commands run at once (one for each core)
  -0, --null          items end with NUL, not with a newline
  -k, --keep-order    print the outputs in the order of the input
  --tag               put the item and a tab before each line of output
  --rate RATE         start no more than this, such as 5/s
  --retry N           try a command that fails up to N more times
  --timeout DURATION  stop a command after this long, such as 30s
  --halt              start nothing more once a command has failed
  --resume FILE       note there what has succeeded, and skip that next time
  --dry-run           print the commands, and run none

The other long options of weir itself work here too.
]]

---@param check fun(value: any, name: string): number
---@param options table<string, any>
---@param name string
---@param expected string
---@param refuse fun(problem: string)
---@return number?
local function read_number(check, options, name, expected, refuse)
  local word = options[name]
  if not word then return nil end
  local ok, number = pcall(check, tonumber(word) or word, name)
  if not ok then refuse(("bad --%s: expected %s, got '%s'"):format(name, expected, word)) end
  return number
end

local function check_retries(value, name) return core.count(value, name, 0) end

local function check_timeout(value, name) return assert(support.duration(value, name) > 0) and value end

---@param word string
---@return string
local function for_shell(word) return word:find "^[%w_./:@%%+,=-]+$" and word or weir.quote(word) end

---@async
---@param command weir.Template
---@param source weir.ItemSource
local function print_commands(command, source)
  for item in source.next do
    if not items.is_kept(command, item) then
      local words, shown = command.fill(items.text_of(item)), {}
      for i, word in ipairs(words) do
        shown[i] = for_shell(present.is_secret_entry(words, i) and present.MASK or present.lines(word))
      end
      print(table.concat(shown, " "))
    end
  end
end

return {
  main = common.main {
    name = "each",
    usage = USAGE,
    options = {
      ["dry-run"] = "flag",
      ["keep-order"] = "flag",
      halt = "flag",
      null = "flag",
      tag = "flag",
      rate = "value",
      retry = "value",
      timeout = "value",
    },
    aliases = { ["-0"] = "null", ["-k"] = "keep-order" },
    ends_at_operand = true,
    ---@async
    run = function(words, options, refuse)
      local rate = read_number(core.rate, options, "rate", "a rate such as 5/s", refuse)
      local settings = {
        retry = read_number(check_retries, options, "retry", "a whole number from 0 on", refuse),
        timeout = read_number(check_timeout, options, "timeout", "a duration such as 30s", refuse),
        is_ordered = options["keep-order"],
        is_tagged = options.tag,
        halts = options.halt,
      }
      if not words[1] then return refuse "no command given" end
      for _, word in ipairs(words) do
        if word == ":::" then refuse "there is no ':::' here; give the items on stdin, one on each line" end
      end
      local command, source = template(words), items.open(options.null)
      if options["dry-run"] then return print_commands(command, source) end
      local queue = weir.queue { name = "each", limit = weir.limit(), rate = rate }
      if not Run.new(command, source, settings):finish(queue) then os.exit(1) end
    end,
  },
}

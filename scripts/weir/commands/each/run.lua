-- Runs the commands of `weir each`, prints each one's output in one piece, and sums up the failures.
local Output = require "weir.process.output"
local Spool = require "weir.commands.each.spool"
local core = require "weir.core"
local items = require "weir.commands.each.items"
local support = require "weir.support"
local weir = require "weir"

local MAX_FAILURES_SHOWN, MAX_ITEM_SHOWN = 100, 80

-- Errors of a start that say that the program is at fault.
local CANNOT_RUN = { ENOENT = true, EACCES = true, ENOEXEC = true, ENOTDIR = true }

---@class weir.EachSettings
---@field retry? number
---@field timeout? weir.Duration
---@field is_ordered? boolean
---@field is_tagged? boolean
---@field halts? boolean

---@class weir.Unprinted
---@field stdout? weir.Spool of the last attempt
---@field stderr? weir.Spool of all attempts
---@field printed? weir.Channel closing it ends the holder
---@field holder? weir.Task until it has ended, the resume file does not keep the item

---@class weir.EachRun
---@field private command weir.Template
---@field private source weir.ItemSource
---@field private settings weir.EachSettings
---@field private is_recorded boolean
---@field private unprinted table<weir.Task, weir.Unprinted> the commands that have begun
---@field private numbers table<integer, integer> the line of each task that has not ended, by its index
---@field private failures { number: integer, text: string }[] the first few
---@field private failed integer
---@field private ended integer
---@field private is_halted? boolean
local Run = {}
Run.__index = Run

---@param command weir.Template
---@param source weir.ItemSource
---@param settings weir.EachSettings
---@return weir.EachRun
function Run.new(command, source, settings)
  local self = { command = command, source = source, settings = settings, is_recorded = items.journal() ~= nil }
  self.unprinted, self.numbers, self.failures, self.failed, self.ended = {}, {}, {}, 0, 0
  return setmetatable(self, Run)
end

---@param output weir.Unprinted
---@param name "stdout"|"stderr"
---@return weir.Output
local function spooling(output, name)
  ---@async
  return Output.in_chunks(function(chunk)
    output[name] = output[name] or Spool.new()
    output[name]:add(chunk)
  end, name == "stderr")
end

---@private
---@async
---@param item weir.Item
---@return nil
---@return string? skipped a result of this form is not kept
function Run:attempt(item)
  local task = weir.current()
  local output = self.unprinted[task]
  if not output and self.is_halted then return nil, "halted" end
  output = output or {}
  self.unprinted[task] = output
  if output.stdout then output.stdout:clear() end
  local options = { stdout = spooling(output, "stdout"), stderr = spooling(output, "stderr") }
  local words = self.command.fill(items.text_of(item))
  if self.settings.timeout then
    weir.timeout(self.settings.timeout, weir.run, words, options)
  else
    weir.run(words, options)
  end
  if self.is_recorded and (output.stdout or output.stderr) then
    -- Work is kept only once the tasks that it has spawned have succeeded, so a kill loses no output.
    output.printed = weir.channel()
    output.holder = weir.spawn({ output.printed.receive, name = "the printing of an output" }, output.printed)
  end
end

---@param write async fun(text: string)
---@param tag string
---@param spool weir.Spool
---@async
local function print_tagged(write, tag, spool)
  local is_in_line, after_newline = false, "\n" .. tag:gsub("%%", "%%%%")
  ---@async
  spool:drain(function(chunk)
    write((is_in_line and "" or tag) .. chunk:sub(1, -2):gsub("\n", after_newline) .. chunk:sub(-1))
    is_in_line = chunk:sub(-1) ~= "\n"
  end)
  if is_in_line then write "\n" end
end

---@private
---@async
---@param output weir.Unprinted
---@param text string
function Run:print(output, text)
  for _, name in ipairs { "stdout", "stderr" } do
    local spool = output[name]
    -- Nothing is put between the pieces of stdout, since they may be binary.
    local write = spool and support.forwarder(name, name == "stdout")
    if spool and self.settings.is_tagged then
      print_tagged(write, text .. "\t", spool)
    elseif spool then
      spool:drain(write)
    end
  end
  if output.printed then
    io.stdout:flush()
    output.printed:close()
    output.holder:await()
  end
end

---Whether no other item could fare better.
---@private
---@param err any
---@return boolean
function Run:is_hopeless(err)
  return self.command.has_one_program and type(err) == "table" and err.kind == "io" and CANNOT_RUN[err.code] or false
end

---@private
---@param number integer
---@param text string
---@param err any
function Run:note_failure(number, text, err)
  self.failed = self.failed + 1
  if self.failed > MAX_FAILURES_SHOWN then return end
  local present = require "weir.common.present"
  local line = ("%s %d, %s: %s"):format(
    self.source.unit,
    number,
    present.abridged(text, MAX_ITEM_SHOWN),
    core.error_text(err)
  )
  table.insert(self.failures, { number = number, text = "  " .. present.line(line) .. "\n" })
end

---@private
---@async
---@param queue weir.Queue
function Run:run_all(queue)
  queue:on("failed", function(_, err)
    self.is_halted = self.is_halted or self.settings.halts or self:is_hopeless(err)
    return true
  end)
  local job = {
    ---@async
    function(item) return self:attempt(item) end,
    name = self.command.text:match "^[^\0]*",
    record = items.LABEL,
    version = self.command.text,
    retry = self.settings.retry
      and { retries = self.settings.retry, when = function(err) return not self:is_hopeless(err) end },
  }
  local count = 0
  ---@async
  local function next_item()
    local item = self.source.next()
    count = count + 1
    self.numbers[count] = self.source.number
    return item
  end
  local stream <close> = queue:stream(next_item, job, { ordered = self.settings.is_ordered })
  for task, item, index in stream do
    local output, text = self.unprinted[task], items.text_of(item)
    if output then self:print(output, text) end
    local ok, err = task:result()
    if output or not ok then self.ended = self.ended + 1 end
    if not ok then self:note_failure(self.numbers[index], text, err) end
    self.unprinted[task], self.numbers[index] = nil, nil
    if self.is_halted and next(self.unprinted) == nil then return end
  end
end

---@private
---@async
function Run:sum_up()
  if self.failed == 0 then return end
  table.sort(self.failures, function(a, b) return a.number < b.number end)
  local lines = {
    ("weir: %d of %d command%s failed%s:\n"):format(
      self.failed,
      self.ended,
      self.ended == 1 and "" or "s",
      self.is_halted and ", so no more were started" or ""
    ),
  }
  for _, failure in ipairs(self.failures) do
    table.insert(lines, failure.text)
  end
  if self.failed > #self.failures then table.insert(lines, ("  and %d more\n"):format(self.failed - #self.failures)) end
  support.forwarder "stderr"(table.concat(lines))
end

---Runs every item, and returns whether all have succeeded. The failures are summed up however it ends.
---@async
---@param queue weir.Queue
---@return boolean
function Run:finish(queue)
  ---@async
  support.finally(function() self:run_all(queue) end, function() weir.shield(self.sum_up, self) end, nil)
  return self.failed == 0
end

return Run

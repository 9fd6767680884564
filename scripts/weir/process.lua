-- weir.run, weir.capture, weir.lines, weir.quote and os.execute.
local Input = require "weir.process.input"
local Output = require "weir.process.output"
local command = require "weir.process.command"
local driver = require "weir.driver.process"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local weir = require "weir"

local process = {}

local OPTIONS = { "cwd", "env", "stdin", "stdout", "stderr", "tag", "max_output", "check", "kill_after" }
local LINES_OPTIONS = { "cwd", "env", "stdin", "stderr", "tag", "check", "kill_after", "encoding", "separator" }
local DEFAULT_MAX_OUTPUT, DEFAULT_KILL_AFTER = 64 << 20, 2
local STDIN, SIGPIPE = 0, 13

local CHILD_DESCRIPTORS = select(2, support.descriptor_limits())

---Whether there is no point in trying again: every stage has started, or some have and one has failed.
---@param child weir.DriverCommand
---@return boolean
---@return string? code
---@return string? text
---@return string? path
local function try_start(child, ...)
  local code, text, path, started = child:start(...)
  return not code or started > 0, code, text, path
end

---The caller has a hold from `shortage`.
---@async
---@param child weir.DriverCommand
---@param stages string[][]
local function start(child, stages, ...)
  support.flush_stdout()
  local _, code, text, path = shortage.retry(shortage.DESCRIPTORS_OR_PROCESSES, try_start, child, stages, ...)
  if code then
    local program, place = stages[1][1], ""
    for _, words in ipairs(stages) do
      if words[1] == path then program = words[1] end
    end
    if path and path ~= program then place = path .. ": " end
    if code == "ENOENT" and place == "" and program:find " " then
      text = text .. "; no shell splits a command, so give each word separately"
    end
    support.raise(
      "io",
      ("cannot start '%s': %s%s"):format(program, place, text),
      { code = code, path = path or program }
    )
  end
end

---A command that is told of a draft is taken to write to it.
---@param stages string[][]
---@param ... any paths
local function note_writes(stages, ...)
  support.note_effect "a command"
  for _, words in ipairs { { ... }, table.unpack(stages) } do
    for _, word in pairs(words) do
      support.note_write(word)
    end
  end
end

---Closing it stops a child that is still running, and passes on the rest of its output.
---@class weir.Outputs
---@field child weir.DriverCommand
---@field [integer] weir.Output by stream
local Outputs = {}

---@async
function Outputs:listen()
  for stream, chunk in self.child.next, self.child do
    if self[stream].passes_on then pcall(Output.take, self[stream], chunk) end
  end
end

---@async
function Outputs:__close()
  -- The error that is on its way out says more than one from here could.
  if self.child:stop() then pcall(weir.shield, Outputs.listen, self) end
end

---The stage that answers for the command: the last that failed, unless it only lost its reader.
---@param child weir.DriverCommand
---@param count integer
---@return integer
local function deciding_stage(child, count)
  local lost_reader
  for stage = count, 1, -1 do
    local code, signal = child:status(stage)
    if signal == SIGPIPE then
      lost_reader = lost_reader or stage
    elseif code ~= 0 then
      return stage
    end
  end
  return lost_reader or count
end

---The last line that is not indented, as a compiler's excerpts and a stack trace are; or else the very last.
---@param tail string
---@return string?
local function telling_line(tail)
  local flush, last
  for line in tail:gmatch "[^\r\n]+" do
    flush, last = line:match "^%S.*" or flush, line:match "%S.*" or last
  end
  return flush or last
end

---@param shown string
---@param result weir.RunResult
---@param stderr weir.Output
local function raise_exit(shown, result, stderr)
  local how = result.signal and "was killed by signal " .. result.signal or "exited with code " .. result.code
  local line = telling_line(stderr:masked_tail() or "")
  local message = ("'%s' %s%s"):format(shown, how, line and ": " .. command.show(line, {}) or "")
  support.raise("exit", message, { code = result.code, signal = result.signal, stderr = stderr.tail })
end

---@async
---@param given weir.Command
---@param options weir.RunOptions whose names have been checked
---@param stdout_option any
---@param on_chunk? async fun(chunk: string) gets "" once the command has started, and then its stdout as it comes
---@return weir.RunResult
local function run(given, options, stdout_option, on_chunk)
  local stages, variables = command.stages(given), command.variables(options.env, options.cwd ~= nil)
  local cwd = options.cwd ~= nil and command.check_text(options.cwd, "cwd") or nil
  local tag = options.tag ~= nil and command.check_text(options.tag, "tag") or nil
  local max_size = options.max_output == nil and DEFAULT_MAX_OUTPUT or support.size(options.max_output, "max_output")
  local kill_after = options.kill_after == nil and DEFAULT_KILL_AFTER
    or support.duration(options.kill_after, "kill_after")
  support.flag(options.check, "check")
  local stdin <close> = Input.new(options.stdin)
  local stdout <close> = on_chunk and Output.in_chunks(on_chunk) or Output.new("stdout", stdout_option, tag, max_size)
  local stderr <close> = Output.new("stderr", options.stderr, tag, max_size)

  local targets = { stdin.target, stdout.target, stderr.target }
  for stream, target in ipairs(targets) do
    targets[stream] = command.redirect(stages, stream, target, cwd ~= nil)
  end

  note_writes(stages, cwd, stdout.target, stderr.target)
  local uses_terminal = stdout_option == "inherit" or options.stderr == "inherit"
  local _ <close> = uses_terminal and support.lend_terminal() or nil
  local _ <close> = shortage.hold()
  local child <close> = driver.command(#stages, kill_after, CHILD_DESCRIPTORS)
  start(child, stages, cwd, variables, table.unpack(targets))
  local outputs <close> = setmetatable({ stdout, stderr, child = child }, Outputs)
  if on_chunk then on_chunk "" end
  for stream, chunk in child.next, child do
    if stream == STDIN then
      stdin:give(child)
    else
      outputs[stream]:take(chunk)
    end
  end
  stdin:finish()

  local stage = deciding_stage(child, #stages)
  local code, signal = child:status(stage)
  local result = { code = code, signal = signal, stdout = stdout:finish(), stderr = stderr:finish() }
  if code ~= 0 and options.check ~= false then raise_exit(command.show(given, stages[stage]), result, stderr) end
  return result
end

---@param options any
---@return weir.RunOptions
local function check_names(options)
  if type(options) == "table" and (options.timeout ~= nil or options.retry ~= nil) then
    support.misuse "'timeout' and 'retry' are options of a job, not of a command: { weir.run, timeout = ... }"
  end
  return support.options(options, OPTIONS)
end

---@async
---@param given weir.Command
---@param options? weir.RunOptions
---@return weir.RunResult
function process.run(given, options)
  options = check_names(options)
  return run(given, options, options.stdout)
end

---@async
---@param given weir.Command
---@param options? weir.RunOptions
---@return string
function process.capture(given, options)
  options = check_names(options)
  if options.stdout ~= nil and options.stdout ~= "capture" then
    support.misuse "weir.capture always captures stdout: use weir.run to send it elsewhere"
  end
  return run(given, options, "capture").stdout
end

---@async
---@param given weir.Command
---@param options? weir.CommandLinesOptions
---@return weir.Iterator
function process.lines(given, options)
  options = support.options(options, LINES_OPTIONS)
  if options.stderr == "capture" then
    support.misuse "weir.lines has no result to capture stderr in: give a function"
  end
  local stages = command.stages(given)
  local name = ("'%s'"):format(command.show(given, stages[#stages]))
  note_writes(stages, options.cwd) -- here, since the command's own task is no part of recorded work
  ---@async
  local function produce(deliver) run(given, options, nil, deliver) end
  local stream = require("weir.text.source").decoded(options, require "weir.process.chunks", name, produce)
  return require "weir.text.lines"(stream, options.separator)
end

---@param text string|number
---@return string
function process.quote(text) return "'" .. command.check_text(text, "text"):gsub("'", [['\'']]) .. "'" end

---os.execute, with Lua's own results.
---@async
---@param line? string
---@return true?
---@return string?
---@return integer?
function process.execute(line)
  if line == nil then return true end
  local stages = command.stages(command.check_text(line, "command"))
  note_writes(stages)
  local _ <close> = support.lend_terminal()
  local _ <close> = shortage.hold()
  local child <close> = driver.command(1, DEFAULT_KILL_AFTER, CHILD_DESCRIPTORS)
  start(child, stages, nil, nil, false, false, false)
  child:next()
  local code, signal = child:status(1)
  return code == 0 or nil, signal and "signal" or "exit", signal or code
end

return process

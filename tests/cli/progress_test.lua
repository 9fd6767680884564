-- Progress in a real terminal: tmux, on a socket of the test's own.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs = weir.fs

-- The script goes on from each `gate(name)` when the test lets it.
local PRELUDE = [[
  local weir = require "weir"
  local function gate(name) repeat weir.sleep(0.02) until weir.fs.stat(name) end
  local q = weir.queue { name = "pages", limit = 2 }
  q:on("failed", function() return true end)
  local mapping = weir.spawn(function()
    pcall(q.map, q, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, function(n) assert(n ~= 1) if n > 6 then gate "end" end end)
  end)
]]

local Terminal = {}
Terminal.__index = Terminal

local function open(source, options, variables, first)
  local self = setmetatable({ directory = fs.tempdir() }, Terminal)
  fs.write(self.directory .. "/script.lua", PRELUDE .. source)
  local line = ("stty -g > before; %s; %s %s %s script.lua; echo status $?; stty -g > after; cat"):format(
    first or "echo above",
    variables or "",
    weir.quote(command.weir),
    options or "--progress"
  )
  self:tmux("new-session", "-d", "-x", "100", "-y", "12", "-c", self.directory, "trap : INT; " .. line)
  weir.defer(function() self:tmux "kill-server" end)
  return self
end

function Terminal:tmux(...)
  local env = { LC_ALL = "C.UTF-8", NO_COLOR = false, TMUX = false, SHELL = "/bin/sh" }
  return weir.capture({ "tmux", "-u", "-f", "/dev/null", "-S", self.directory .. "/socket", ... }, { env = env })
end

function Terminal:pass(gate) fs.write(self.directory .. "/" .. gate, "") end

---Waits until all that is on the screen and above it matches.
function Terminal:shows(pattern, ...)
  local flags = { ... }
  return command.eventually(function()
    local text = self:tmux("capture-pane", "-p", "-S", "-", table.unpack(flags)):gsub("%s*$", "")
    return text:match("^" .. pattern .. "$") or error(("%q does not match %q"):format(text, pattern), 0)
  end)
end

local LINE = "pages [^\n]*5/10 done  1 failed[^\n]*"

TestProgress = {}

function TestProgress.test_failures_from_one_place_are_folded()
  local source = "mapping:cancel() for _ = 1, 20 do weir.push(function() error('slip', 0) end) end"
  local failure = "weir: [^\n]*slip\nstack traceback:\n[^\n]*\n"
  open(source, "--no-progress"):shows(
    "above\n" .. failure:rep(5) .. "weir: more failures [^\n]*\nweir: and 15 more from that same place\nstatus 1"
  )
end

function TestProgress.test_a_line_that_comes_after_a_second_and_leaves_no_trace()
  local terminal = open("", "")
  terminal:shows "above\npages  [━]+[─]+   60%%  5/10 done  1 failed  2 running[^\n]*"
  lu.assertStrContains(terminal:shows(".*", "-e"), "\27[31m1 failed")
  terminal:pass "end"
  terminal:shows "above\nstatus 0"
  lu.assertEquals(
    command.eventually(function() return fs.read(terminal.directory .. "/after"):match ".+" end),
    fs.read(terminal.directory .. "/before")
  )
  lu.assertEquals(terminal:tmux("display", "-p", "#{cursor_flag} #{wrap_flag} #{cursor_x}"), "1 1 0\n")
end

function TestProgress.test_frames_at_the_top_of_the_screen_stay_out_of_the_history()
  local terminal = open("", nil, nil, "true")
  terminal:shows(LINE)
  terminal:pass "end"
  terminal:shows "status 0"
end

function TestProgress.test_the_rate_and_the_time_left_where_the_total_is_known()
  open([[
    local function nap() weir.sleep(0.05) end
    weir.spawn(function() weir.queue({ name = "endless" }):map(os.clock, nap) end)
    weir.queue({ name = "known", limit = 1 }):map({ ("x"):rep(2000):byte(1, -1) }, nap)
  ]]):shows ".*\nknown +[━─]+ +%d+%% [^\n]* [%d.]+/s  %w+ left\nendless +[%d,]+ done  3 running  [%d.]+/s"
end

function TestProgress.test_no_color_and_no_unicode()
  local terminal = open("", nil, "NO_COLOR=1 LC_ALL=C")
  lu.assertNotStrContains(terminal:shows("above\npages  #+%-+   60%%.*", "-e"), "\27")
end

function TestProgress.test_other_output_stays_intact()
  local terminal = open [[
    local print = print
    gate "write"
    for i = 1, 30 do print(i) weir.sleep(0.01) end
    io.write "half " weir.sleep(0.3) io.stdout:write("and ", "half\n", "")
    weir.run "echo child; sleep 0.2; echo child again >&2"
    weir.log.info "logged"
  ]]
  terminal:shows("above\n" .. LINE)
  terminal:pass "write"
  local numbers = {}
  for i = 1, 30 do
    numbers[i] = i
  end
  terminal:shows(
    "above\n" .. table.concat(numbers, "\n") .. "\nhalf and half\nchild\nchild again\ninfo: logged\n" .. LINE
  )
end

function TestProgress.test_it_comes_back_after_a_prompt()
  local terminal = open [[io.write "Name? " io.flush() io.read()]]
  terminal:shows "above\nName%?"
  terminal:tmux("send-keys", "Ada", "Enter")
  terminal:shows("above\nName%? Ada\n" .. LINE)
end

function TestProgress.test_it_gives_way_to_a_child_that_inherits_the_terminal()
  local terminal = open [[gate "run" os.execute "echo own; until test -e back; do sleep 0.05; done; echo more"]]
  terminal:shows("above\n" .. LINE)
  terminal:pass "run"
  terminal:shows "above\nown"
  terminal:pass "back"
  terminal:shows("above\nown\nmore\n" .. LINE)
end

function TestProgress.test_it_fits_after_a_resize()
  -- Lines that a terminal rewraps off the top of its screen are beyond reach, hence the room above.
  local terminal =
    open [[print(("\n"):rep(7)) weir.queue({ name = "\27[2J日本語日本語日本語" }):push(gate, "end")]]
  terminal:shows("above\n+" .. LINE .. "\n\\x1B%[2J日本語[^\n]*1 running[^\n]*")
  terminal:tmux("resize-window", "-x", "34")
  terminal:shows "above\n+pages +5/10 done  1 failed\n~[^\n]*語 +0/1 done[^\n]*"
  terminal:tmux("resize-window", "-x", "120")
  terminal:shows("above\n+" .. LINE .. "\n\\x1B[^\n]*")
  terminal:tmux("send-keys", "C-c")
  terminal:shows "above\n+status 130"
end

function TestProgress.test_there_is_none_when_it_is_off_or_stderr_is_no_terminal()
  open("weir.sleep(1.3) print 'late'", "--no-progress"):shows "above\nlate"
  command.expect(command.script("weir.push(weir.sleep, 0.3)", "--progress"), 0, "", "")
end

suite.run()

-- Where a child's stdout or stderr goes.
local command = require "weir.process.command"
local support = require "weir.support"
local weir = require "weir"

-- How much of the end of stderr an error gets.
local TAIL_SIZE = 2048

---@class weir.Output
---@field target boolean|string for the driver: true is a pipe, false inherits, a string is a path
---@field tail? string the last of what came, if that is asked for
---@field private name "stdout"|"stderr"
---@field private held string[] all of a capture or a group; else the beginning of a line
---@field private size integer of those
---@field private max_size number
---@field private whole? boolean nothing is delivered before the end
---@field passes_on? boolean to weir's own
---@field private on_chunk? async fun(chunk: string)
---@field private deliver? async fun(lines: string) gets whole lines; a last one that is passed on may lack its end
local Output = {}
Output.__index = Output

---@param fn async fun(line: string)
---@return async fun(lines: string)
local function line_by_line(fn)
  ---@async
  return function(lines)
    for line in lines:gmatch "([^\n]*)\n" do
      fn(line)
    end
  end
end

---@param name "stdout"|"stderr"
---@param tag? string put before each line
---@param in_one_block? boolean
---@return async fun(text: string)
local function passing_on(name, tag, in_one_block)
  -- Untagged blocks are joined as they are, so that they may be binary.
  if not tag then return support.forwarder(name, in_one_block) end
  local forward, prefixed = support.forwarder(name), tag:gsub("%%", "%%%%") .. "%0"
  ---@async
  return function(text)
    if text:sub(-1) ~= "\n" then text = text .. "\n" end
    forward((text:gsub("[^\n]*\n", prefixed)))
  end
end

local INHERITED = setmetatable({ target = false }, Output)
local DISCARDED = setmetatable({ target = "/dev/null" }, Output)

---@param name "stdout"|"stderr"
---@param option any
---@param tag? string
---@param max_size number bytes
---@return weir.Output
function Output.new(name, option, tag, max_size)
  if getmetatable(option) == Output then return option end
  if option == "inherit" then return INHERITED end
  if option == "discard" then return DISCARDED end
  local path = command.file_of(option, name)
  if path then return setmetatable({ target = path }, Output) end
  local self =
    { target = true, name = name, held = {}, size = 0, max_size = max_size, tail = name == "stderr" and "" or nil }
  self.whole = option == "capture" or option == "group"
  if option == nil or option == "group" then
    self.deliver, self.passes_on = passing_on(name, tag, self.whole), true
  elseif support.is_callable(option) then
    self.deliver = line_by_line(option)
  elseif option ~= "capture" then
    support.bad(option, name, '"capture", "group", "inherit", "discard", { file = path } or a function')
  end
  return setmetatable(self, Output)
end

---An output that hands each chunk to `fn` as it comes.
---@param fn async fun(chunk: string)
---@param has_tail? boolean
---@return weir.Output
function Output.in_chunks(fn, has_tail)
  return setmetatable({ target = true, on_chunk = fn, tail = has_tail and "" or nil }, Output)
end

---@private
---@param text string
function Output:hold(text)
  if self.size + #text > self.max_size then
    local what = self.whole and self.name or "a line of " .. self.name
    if not self.whole then self:release() end
    support.raise("memory", ("%s is longer than max_output, %.0f bytes"):format(what, self.max_size))
  end
  self.held[#self.held + 1], self.size = text, self.size + #text
end

---@private
---@return string
function Output:release()
  local text = table.concat(self.held)
  self.held, self.size = {}, 0
  return text
end

---@async
---@param chunk string
function Output:take(chunk)
  if self.tail then self.tail = (self.tail .. chunk:sub(-TAIL_SIZE)):sub(-TAIL_SIZE) end
  if self.on_chunk then return self.on_chunk(chunk) end
  if self.whole then return self:hold(chunk) end
  local from = 1
  while true do
    local line_end = chunk:find("\n", from, true)
    if not line_end then break end
    self:hold(chunk:sub(from, line_end - 1))
    -- Lines inside a chunk that is itself within the limit need no measuring.
    local last_end = #chunk <= self.max_size and chunk:match("^.*()\n", line_end) or line_end
    self.deliver(self:release() .. chunk:sub(line_end, last_end))
    from = last_end + 1
  end
  if from <= #chunk then self:hold(chunk:sub(from)) end
end

---The tail for a message. If it has been cut, its first word may be the end of a secret that can no longer be told.
---@return string?
function Output:masked_tail()
  local tail = self.tail
  return tail and support.mask(#tail == TAIL_SIZE and tail:match "^%S*%s*(.*)" or tail)
end

---Delivers what is left, or returns it if it was captured.
---@async
---@return string?
function Output:finish()
  if not self.held then return nil end
  local rest = self:release()
  if not self.deliver then return rest end
  if rest ~= "" then self.deliver(self.passes_on and rest or rest .. "\n") end
  return nil
end

---What a stopped child had said is still passed on.
---@async
function Output:__close()
  if self.passes_on and self.size > 0 then weir.shield(self.finish, self) end
end

return Output

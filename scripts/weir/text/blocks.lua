-- Cuts text into blocks of whole lines. Only the last line of all may lack its ending.
local driver = require "weir.driver.fs"

local MAX_LINE = 64 << 20

local HAS_NUL = "a NUL byte: this is no text, or unmarked UTF-16; give its `encoding`, or a `separator`"

---@param read weir.Read
---@param separator? string ends a line, in place of the usual endings
---@return weir.Read
local function blocks(read, separator)
  local pieces, length = {}, 0 -- of the line that has not ended yet
  local returns = "" -- the CRs after those, which an LF may still follow
  local in_first_line, ended, problem = not separator, false, nil

  -- When memory runs out, some text may have been read and dropped. To go on would hide that.
  local watch = setmetatable({}, {
    __close = function(_, err)
      if err == "not enough memory" or type(err) == "table" and rawget(err, "kind") == "memory" then
        ended, problem = true, "an earlier read ran out of memory here"
      end
    end,
  })

  ---@param last string
  ---@return string
  local function release(last)
    pieces[#pieces + 1] = last
    local block = table.concat(pieces)
    pieces, length = {}, 0
    return block
  end

  ---@param text string
  ---@return string? problem
  local function check(text)
    if not in_first_line and length + #text <= MAX_LINE then return nil end
    local line = driver.line(text, 0, separator) or ""
    if in_first_line and line:find("\0", 1, true) then return HAS_NUL end
    in_first_line = in_first_line and #line == #text
    return length + #line > MAX_LINE and "the line is longer than 64 MiB" or nil
  end

  ---@async
  return function()
    if ended then return nil, problem end
    local _ <close> = watch
    local text
    text, problem = read()
    if not text then
      ended = true
      -- What comes before a problem is no whole line, unless it has its ending.
      if problem and returns == "" then return "" end
      return release(returns)
    end
    text = returns .. text
    local refusal = check(text)
    local whole = driver.whole_lines(text, separator)
    local block, rest = whole > 0 and release(text:sub(1, whole)) or "", text:sub(whole + 1)
    returns = not separator and rest:sub(-2):match "\r*$" or ""
    pieces[#pieces + 1], length = rest:sub(1, #rest - #returns), length + #rest - #returns
    ended, problem = refusal ~= nil, refusal
    return refusal and "" or block
  end
end

return blocks

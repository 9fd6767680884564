-- The items of `weir each`, and what a resume file knows them by.
local core = require "weir.core"
local weir = require "weir"

local items = { LABEL = "each" }

---With a resume file, an item that comes again is a list of its text and its turn, so that it is work of its own.
---@alias weir.Item string|{ [1]: string, [2]: integer }

---@class weir.ItemSource
---@field next async fun(): weir.Item?
---@field unit "line"|"item"
---@field number integer of the last line or item that was read

---@param item weir.Item
---@return string
function items.text_of(item)
  return type(item) == "table" and item[1] or item --[[@as string]]
end

---@return weir.Journal?
function items.journal() return core.is_resuming() and require("weir.resume").current() or nil end

---@param command weir.Template
---@param item weir.Item
---@return boolean
function items.is_kept(command, item)
  local journal = items.journal()
  return journal ~= nil and select(2, journal:identify(nil, items.LABEL, true, command.text, item)) > 0
end

---@async
---@param read weir.Iterator
---@return string?
local function read_or_advise(read)
  local ok, result = pcall(read)
  if ok then return result end
  if type(result) == "table" and result.kind == "parse" then
    -- The advice of `fs.lines` is for a script.
    result.message =
      result.message:gsub("give its `encoding`, or a `separator`", "for items that end with NUL, pass -0")
  end
  error(result, 0)
end

---Reads stdin. An empty item is skipped, and so is a line of only spaces.
---@async
---@param ends_with_nul? boolean
---@return weir.ItemSource
function items.open(ends_with_nul)
  local read = weir.fs.lines("-", { separator = ends_with_nul and "\0" or nil })
  local source = { unit = ends_with_nul and "item" or "line", number = 0 }
  local content = ends_with_nul and "." or "%S"
  local hash, turns = items.journal() and require("weir.driver.sqlite").hash, {}

  ---@async
  function source.next()
    for text in read_or_advise, read do
      source.number = source.number + 1
      if text:find(content) then
        if not hash then return text end
        local key = hash(text)
        turns[key] = (turns[key] or 0) + 1
        return turns[key] == 1 and text or { text, turns[key] }
      end
    end
  end

  return source
end

return items

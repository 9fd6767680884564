-- The command of `weir each`, with its placeholders. They mean what they do in GNU parallel.

---@param path string
---@return string
local function without_extension(path) return (path:gsub("%.[^/.]*$", "")) end

---@param path string
---@return string
local function last_part(path) return path:match "^.*/(.*)" or path end

---As dirname(1).
---@param path string
---@return string
local function directory(path)
  local before = (path:match "^.*[^/]" or "/"):match "^.*/"
  return before and (before:match "^.*[^/]" or "/") or "."
end

local PARTS = {
  ["{}"] = function(item) return item end,
  ["{.}"] = without_extension,
  ["{/}"] = last_part,
  ["{//}"] = directory,
  ["{/.}"] = function(item) return without_extension(last_part(item)) end,
}

local PLACEHOLDER = "{[/.]*}"

---@param word string
---@return boolean
local function has_placeholder(word)
  for found in word:gmatch(PLACEHOLDER) do
    if PARTS[found] then return true end
  end
  return false
end

---@class weir.Template
---@field fill fun(item: string): string[]
---@field text string the same only for the same words
---@field has_one_program boolean the first word has no placeholder

---@param words string[]
---@return weir.Template
return function(words)
  local varying = {}
  for position, word in ipairs(words) do
    if has_placeholder(word) then table.insert(varying, position) end
  end

  local function fill(item)
    local filled = table.move(words, 1, #words, 1, {})
    if not varying[1] then filled[#words + 1] = item end
    for _, position in ipairs(varying) do
      filled[position] = words[position]:gsub(
        PLACEHOLDER,
        function(found) return PARTS[found] and PARTS[found](item) end
      )
    end
    return filled
  end

  return { fill = fill, text = table.concat(words, "\0"), has_one_program = varying[1] ~= 1 }
end

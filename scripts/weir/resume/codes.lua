-- Stops a run that would reuse results, or add to them, with other code than they were kept with.
--
-- A label may be used at several places, with different code. So it has a set of fingerprints, each with the last row
-- that was there before it. New code may join the set once known code has used the label in the same run, and reuses
-- no row that is older than itself. The variants of one code are in that set too.
local core = require "weir.core"
local support = require "weir.support"

local exit, stderr = os.exit, io.stderr

---@class weir.CheckedCode
---@field since integer
---@field reaches_the_same fun(steps: any[]): boolean
---@field variant_of? fun(steps: any[]): integer

---@class weir.Codes
---@field private path string
---@field private last_row integer when the run began
---@field private stored table<string, integer> the row before each code, by fingerprint and label
---@field private awaited table<string, true> the labels with stored codes, none of which has come yet
---@field private shared table<string, true> the labels with stored codes, one of which has
---@field private checked table<integer, table<string, weir.CheckedCode>> by place and label
---@field private has_stopped? boolean
local Codes = {}
Codes.__index = Codes

---@param db weir.Connection
---@param path string
---@return weir.Codes
function Codes.read(db, path)
  local self = { path = path, stored = {}, awaited = {}, shared = {}, checked = {} }
  self.last_row = db:first "SELECT coalesce(max(id), 0) FROM records"
  local NEXT = "SELECT * FROM codes WHERE (label, fingerprint) > (?, ?) ORDER BY label, fingerprint LIMIT 1"
  local label, fingerprint, since = db:first(NEXT, "", 0)
  while label do
    self.stored[fingerprint .. " " .. label], self.awaited[label] = since, true
    label, fingerprint, since = db:first(NEXT, label, fingerprint)
  end
  return setmetatable(self, Codes)
end

---@param word string
---@return string
local function for_shell(word) return word:find "^[%w_./:@+-]+$" and word or "'" .. word:gsub("'", [['\'']]) .. "'" end

local STOP = [[
weir: the code recorded as '%s' has changed since its results were kept. To go on, run one of these:
  weir state %s keep %s      to reuse those results all the same
  weir state %s forget %s    to do their work again
or give the job a `version`, and raise it whenever the work is to be done again.
]]

---@private
---@param label string
function Codes:stop(label)
  if not self.has_stopped then
    local path, word = for_shell(self.path), for_shell(label)
    stderr:write(support.mask(STOP:format(label, path, word, path, word)))
  end
  self.has_stopped = true
  exit(1)
end

---@private
---@param journal weir.Journal
---@param label string
---@param fingerprint integer
---@return integer since
function Codes:admit(journal, label, fingerprint)
  local key = fingerprint .. " " .. label
  local since = self.stored[key]
  if since then
    if self.awaited[label] then
      self.awaited[label], self.shared[label] = nil, true
    end
    return since
  end
  if self.awaited[label] then self:stop(label) end
  since = self.shared[label] and self.last_row or 0
  journal:post("INSERT OR IGNORE INTO codes VALUES (?, ?, ?)", label, fingerprint, since)
  self.stored[key] = since
  return since
end

---Returns the last row that this code may not reuse.
---@param journal weir.Journal
---@param label string
---@param body function|table
---@param place integer the same for closures of the same functions
---@param row integer that it would reuse, or 0
---@return integer
function Codes:check(journal, label, body, place, row)
  local steps, by_label = core.steps_of(body), self.checked[place] or {}
  local code = by_label[label]
  if not (code and code.reaches_the_same(steps)) then
    local fingerprint = require "weir.code.fingerprint"
    local hash, variant_of = fingerprint.of(steps)
    local reaches_the_same = fingerprint.watch(steps)
    code = { since = self:admit(journal, label, hash), variant_of = variant_of, reaches_the_same = reaches_the_same }
    self.checked[place], by_label[label] = by_label, code
  end
  local since = code.since
  if code.variant_of then since = math.max(since, self:admit(journal, label, code.variant_of(steps))) end
  if row > 0 and row <= since then self:stop(label) end
  return since
end

return Codes

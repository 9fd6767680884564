-- What an SQL text is about, told from its words. The text itself goes to the database unchanged.

---@class weir.SqlStatement
---@field text string
---@field count integer of the statements in it
---@field verb string the first word of the last one, in lower case
---@field verbs table<string, true> the first word of each
---@field parameters integer the highest $N
---@field is_query boolean it only selects, and locks no rows
---@field writes boolean
---@field has_call boolean it may call a function, which may write

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local QUERIES = set_of "select values with table"

-- These change nothing that is stored, unless a later word says so.
local HARMLESS = set_of [[select values with table explain show pragma set reset begin start commit end rollback abort
  savepoint release declare fetch move close listen unlisten lock discard deallocate attach detach]]

-- The pragmas that write without an equals sign, and those that take a value and do not.
local WRITING_PRAGMAS = set_of "optimize wal_checkpoint incremental_vacuum"
local SETTINGS = set_of "foreign_keys defer_foreign_keys synchronous cache_size temp_store mmap_size busy_timeout"

-- After these, "update", "delete" and "into" are names or parts of a locking clause.
local BEFORE_NAMES = set_of "as . for key"

local CLOSERS = {
  postgres = { ["'"] = "'", ['"'] = '"' },
  sqlite = { ["'"] = "'", ['"'] = '"', ["`"] = "`", ["["] = "]" },
}

---@param text string
---@param closer string
---@param at integer
---@return integer after
local function skip_to(text, closer, at) return (select(2, text:find(closer, at, true)) or #text) + 1 end

---@param text string
---@param at integer inside a string that may have escapes
---@return integer after
local function skip_escaped(text, at)
  while true do
    local found = text:find("['\\]", at)
    if not found then return #text + 1 end
    if text:find("^'[^']", found) then return found + 1 end
    at = found + 2
  end
end

---@param text string
---@param at integer inside a comment that may have others in it
---@return integer after
local function skip_nested(text, at)
  local depth = 1
  while depth > 0 do
    local found = text:find("[/*][/*]", at)
    if not found then return #text + 1 end
    local change = text:find("^/%*", found) and 1 or text:find("^%*/", found) and -1 or 0
    depth, at = depth + change, found + (change == 0 and 1 or 2)
  end
  return at
end

---A word in lower case, a parameter, a sign, "'" for anything quoted, or nil for a comment.
---@param text string
---@param at integer
---@param dialect "postgres"|"sqlite"
---@return string? token
---@return integer after
local function read_token(text, at, dialect)
  local is_postgres = dialect == "postgres"
  local word = text:match("^[%a_\128-\255][%w_$\128-\255]*", at) or text:match("^%$%d+", at)
  if word and is_postgres and text:find("^[Ee]'", at) then return "'", skip_escaped(text, at + 2) end
  if word then return word:lower(), at + #word end
  local sign, pair = text:sub(at, at), text:sub(at, at + 1)
  if pair == "--" then return nil, skip_to(text, "\n", at) end
  if pair == "/*" then return nil, is_postgres and skip_nested(text, at + 2) or skip_to(text, "*/", at + 2) end
  local tag = is_postgres and text:match("^%$[%w_\128-\255]*%$", at)
  if tag then return "'", skip_to(text, tag, at + #tag) end
  if CLOSERS[dialect][sign] then return "'", skip_to(text, CLOSERS[dialect][sign], at + 1) end
  return sign, at + 1
end

---@param verb string
---@param previous string
---@param token string
---@return boolean
local function marks_write(verb, previous, token)
  if verb == "pragma" then return WRITING_PRAGMAS[token] or token == "=" and not SETTINGS[previous] end
  return (token == "into" or token == "update" or token == "delete") and not BEFORE_NAMES[previous]
end

---@param text string
---@param dialect "postgres"|"sqlite"
---@return weir.SqlStatement
local function scan(text, dialect)
  local self = { text = text, count = 0, verb = "", verbs = {}, parameters = 0, writes = false, has_call = false }
  local previous, is_plan, locks = ";", false, false
  local at = text:find "%S"
  while at do
    local token, after = read_token(text, at, dialect)
    if token == nil or token == ";" or previous == ";" and token == "(" then
      previous = token == ";" and token or previous
    elseif previous == ";" then
      self.count, self.verb, self.verbs[token] = self.count + 1, token, true
      self.writes, is_plan, previous = self.writes or not HARMLESS[token], token == "explain", token
    else
      is_plan = is_plan and token ~= "analyze" and token ~= "analyse"
      self.writes = self.writes or not is_plan and marks_write(self.verb, previous, token)
      self.has_call = self.has_call or token == "("
      locks = locks or (token == "update" or token == "share") and (previous == "for" or previous == "key")
      self.parameters, previous = math.max(self.parameters, tonumber(token:match "^%$(%d+)") or 0), token
    end
    at = text:find("%S", after)
  end
  self.is_query = self.count == 1 and QUERIES[self.verb] == true and not self.writes and not locks
  return self
end

local caches = { postgres = setmetatable({}, { __mode = "v" }), sqlite = setmetatable({}, { __mode = "v" }) }

---@param text string
---@param dialect "postgres"|"sqlite"
---@return weir.SqlStatement
return function(text, dialect)
  local statement = caches[dialect][text] or scan(text, dialect)
  caches[dialect][text] = statement
  return statement
end

-- Finds stored jobs. It reads a queue in short transactions with pauses between them, so workers are not held up. It
-- compares only the masked text that a job's view shows, so no search can tell anything about a secret.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"
local weir = require "weir"

local search = {}

-- In one transaction: the jobs that are read, and the ids that a store may pass over to find them.
local PAGE, SPAN = 100, 5000

-- The transactions of one call.
local MAX_READS = 50

---A job must match each field that is given. Parts of a text match whatever the case of their ASCII letters.
---@class weir.JobFilter
---@field id? integer
---@field name? string the whole name
---@field key? string the whole key
---@field unique? string the whole `unique`
---@field error? string a part of the error
---@field argument? string a part of the arguments as JSON, or of a string in them
---@field text? string the id, or a part of any of the others

---@param text? string
---@return string?
local function shown(text) return text and present.plain(text) end

---@type table<string, fun(record: weir.JobRecord): string?>
local TEXTS = {
  name = function(record) return shown(head.unpack(record.head).name) end,
  key = function(record) return shown(record.key) end,
  unique = function(record) return shown(record.unique) end,
}

function TEXTS.error(record)
  local has_error = record.state == "failed" or record.state ~= "done" and record.outcome and not record.waits
  return has_error and shown(core.error_text(select(2, pcall(outcome.decode_failure, record)))) or nil
end

---@param bytes string
---@return string
local function as_json(bytes) return weir.json.encode(present.values(codec.decode(bytes))) end

function TEXTS.argument(record)
  local is_sound, text = pcall(as_json, record.arguments)
  return is_sound and text or nil
end

---@param field string
---@param part string
---@return fun(record: weir.JobRecord): boolean
local function containing(field, part)
  part = present.unicode(part):lower()
  local escaped = field == "argument" and weir.json.encode(part):sub(2, -2) or part
  return function(record)
    local text = TEXTS[field](record)
    if not text then return false end
    text = text:lower()
    return (text:find(part, 1, true) or escaped ~= part and text:find(escaped, 1, true)) and true or false
  end
end

---@param text string
---@return fun(record: weir.JobRecord): boolean
local function containing_anywhere(text)
  local tests = {}
  for _, field in ipairs { "name", "key", "unique", "error", "argument" } do
    table.insert(tests, containing(field, text))
  end
  return function(record)
    for _, test in ipairs(tests) do
      if test(record) then return true end
    end
    return tostring(record.id) == text
  end
end

---Gives a function that tells whether a job matches, and whether it had to read the job's large values for that.
---@param client weir.StoreClient
---@param queue string
---@param filter weir.JobFilter
---@return async fun(record: weir.JobRecord): boolean, boolean
function search.matcher(client, queue, filter)
  local tests = {}
  tests[#tests + 1] = filter.error and containing("error", filter.error)
  tests[#tests + 1] = filter.argument and containing("argument", filter.argument)
  tests[#tests + 1] = filter.text and containing_anywhere(filter.text)
  ---@async
  return function(record)
    if filter.id and record.id ~= filter.id then return false, false end
    for _, field in ipairs { "name", "key", "unique" } do
      if filter[field] and TEXTS[field](record) ~= filter[field] then return false, false end
    end
    local whole = tests[1] and client:complete(queue, record)
    for _, test in ipairs(tests) do
      if type(whole) ~= "table" or not test(whole) then return false, whole ~= record end
    end
    return true, whole ~= nil and whole ~= record
  end
end

---@class weir.SearchRequest
---@field state weir.StoredState
---@field filter? weir.JobFilter
---@field most? integer matches; 100 by default
---@field cursor? { id: integer, at: number? } from the page before

---@class weir.SearchPage
---@field jobs weir.JobRecord[] as `list` gives them, and in its order
---@field cursor? { id: integer, at: number? } if there may be more, even when this page has no job
---@field searched integer how many jobs were looked at

---Searches up to 5,000 jobs of one state. An `id` or a `unique` is looked up at once.
---@async
---@param client weir.StoreClient
---@param queue string
---@param request weir.SearchRequest
---@return weir.SearchPage
function search.page(client, queue, request)
  local filter, most = request.filter or {}, request.most or PAGE
  local matches, page = search.matcher(client, queue, filter), { jobs = {}, cursor = request.cursor, searched = 0 }
  if filter.id or filter.unique then
    local record = client:call("get", queue, { id = filter.id, unique = not filter.id and filter.unique or nil })
    return { jobs = { record and record.state == request.state and matches(record) and record or nil }, searched = 1 }
  end
  local reads, size = 0, next(filter) and PAGE or math.min(most, PAGE)
  repeat
    local began = core.real_clock()
    local listed = client:call("list", queue, { state = request.state, most = size, span = SPAN, cursor = page.cursor })
    local pause_until = 2 * core.real_clock() - began
    for position, record in ipairs(listed.jobs) do
      local is_match, was_large = matches(record)
      page.jobs[#page.jobs + 1], page.searched = is_match and record or nil, page.searched + 1
      reads = reads + (was_large and 1 or 0)
      if position < #listed.jobs and (#page.jobs == most or reads >= MAX_READS) then
        page.cursor = { id = record.id, at = record.at }
        return page
      end
    end
    page.cursor, reads = listed.cursor, reads + 1
    -- The store is left alone for as long as it was used. A sleep would move a virtual clock.
    local pause = math.min(pause_until - core.real_clock(), 0.1)
    if page.cursor and pause > 0 and not core.virtual_time then weir.sleep(pause) end
  until not page.cursor or #page.jobs == most or reads >= MAX_READS
  return page
end

return search

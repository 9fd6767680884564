-- Goes through the jobs of several queues and states. A request does a part, and its cursor lets the next go on.
local core = require "weir.core"
local search = require "weir.jobs.search"
local weir = require "weir"

local SECONDS = 0.3 -- after which a request begins no further page

---@class weir.ScanCursor
---@field queue string as it is shown
---@field state string
---@field id? integer of the last job that was looked at
---@field at? number

---@class weir.Scan
---@field client weir.StoreClient
---@field store weir.StoreView
---@field queues string[] as they are shown
---@field states string[]
---@field filter? weir.JobFilter
---@field most integer jobs that count, after which the request ends
---@field cursor? weir.ScanCursor

local scan = {}

---@param text? string
---@return weir.ScanCursor|false|nil cursor false if the text is not one
function scan.read_cursor(text)
  if not text then return nil end
  local is_json, cursor = pcall(weir.json.decode, text)
  if not is_json or type(cursor) ~= "table" then return false end
  local has_place = math.type(cursor.id or 0) == "integer" and type(cursor.at or 0) == "number"
  return has_place and type(cursor.queue) == "string" and type(cursor.state) == "string" and cursor
end

---The pairs of a state and a queue that are left.
---@param asked weir.Scan
---@return weir.ScanCursor[]
local function places_left(asked)
  local places, from = {}, asked.cursor
  for _, state in ipairs(asked.states) do
    for _, queue in ipairs(asked.queues) do
      if not from then
        places[#places + 1] = { queue = queue, state = state }
      elseif from.queue == queue and from.state == state then
        places[1], from = from, nil
      end
    end
  end
  return places
end

---Calls `visit` for each matching job. That returns whether the job counts.
---@async
---@param asked weir.Scan
---@param visit async fun(queue: string, record: weir.JobRecord): boolean
---@return { searched: integer, cursor: string? }
function scan.run(asked, visit)
  local left, searched, ends = asked.most, 0, core.real_clock() + SECONDS
  for _, place in ipairs(places_left(asked)) do
    repeat
      if left <= 0 or core.real_clock() > ends then return { searched = searched, cursor = weir.json.encode(place) } end
      local cursor = place.id and { id = place.id, at = place.at }
      local request = { state = place.state, filter = asked.filter, most = math.min(left, 100), cursor = cursor }
      local page = search.page(asked.client, asked.store.real_names[place.queue], request)
      for _, record in ipairs(page.jobs) do
        if visit(place.queue, record) then left = left - 1 end
      end
      searched, place.id, place.at =
        searched + page.searched, page.cursor and page.cursor.id, page.cursor and page.cursor.at
    until not place.id
  end
  return { searched = searched }
end

return scan

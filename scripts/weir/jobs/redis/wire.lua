-- Each of weir.StoreOperations as words for the server's script, and its reply as values again.
-- Redis's Lua would round numbers that are not whole, so those go as text.
local wire = {}

---@param number? number
---@return string|integer
local function word_of(number)
  if number == math.huge then return "inf" end
  return not number and "" or math.tointeger(number) or ("%.17g"):format(number):gsub(",", ".")
end
wire.word_of = word_of

---@param word string|integer|false
---@return number?
local function number_of(word) return word == "inf" and math.huge or tonumber(word) end

---@param text? string
---@return string
local function optional(text) return text and "=" .. text or "" end

---@param words (string|integer)[]
---@param ... string|integer
local function add(words, ...) table.move({ ... }, 1, select("#", ...), #words + 1, words) end

---@type table<string, fun(words: (string|integer)[], ...)>
local write = {}

---@param settings weir.StoredSettings
function write.define(words, settings)
  for name, value in pairs(settings) do
    add(words, name, (word_of(value)))
  end
end

---@param jobs weir.NewJob[]
---@param past_capacity? boolean
function write.push(words, jobs, past_capacity)
  local n = #words + 1
  words[n] = past_capacity and "1" or "0"
  for _, job in ipairs(jobs) do
    words[n + 1], words[n + 2], words[n + 3] = job.name, job.plan, job.arguments
    words[n + 4], words[n + 5], words[n + 6] = job.priority or "0", job.front and "1" or "0", word_of(job.delay)
    words[n + 7], words[n + 8], n = optional(job.key), optional(job.unique), n + 8
  end
end

---@param worker integer
---@param reports weir.JobReport[]
---@param most integer
function write.trade(words, worker, reports, most)
  add(words, worker, (word_of(most)))
  local n = #words
  for _, report in ipairs(reports) do
    words[n + 1], words[n + 2], words[n + 3] = report.id, report.state, report.outcome or ""
    words[n + 4], words[n + 5], n = word_of(report.pause), word_of(report.hold), n + 5
  end
end

---@param words (string|integer)[]
local function write_plainly(words, ...)
  for i = 1, 4 do
    local value = select(i, ...)
    if type(value) == "boolean" then value = value and 1 or 0 end
    words[#words + 1] = type(value) == "string" and value or word_of(value)
  end
end

---Adds the operation's name, its serial number, the count of its words, and those.
---@param words (string|integer)[]
---@param request weir.StoreRequest
function wire.write(words, request)
  add(words, request[1], request.serial or 0, 0)
  local count_at = #words
  local writer = write[request[1]] or write_plainly
  writer(words, request[3], request[4], request[5], request[6])
  words[count_at] = #words - count_at
end

---@param reply any[]
---@return weir.JobRecord
local function read_record(reply)
  local record = {}
  for i, name in ipairs { "id", "state", "name", "key", "unique", "plan", "step", "attempts", "failures" } do
    record[name] = reply[i] or nil
  end
  record.id, record.pushed, record.at = tonumber(record.id), number_of(reply[10]), number_of(reply[11])
  record.arguments, record.outcome = reply[12] or nil, reply[13] or nil
  return record
end

---@param reply integer
---@return boolean
local function read_flag(reply) return reply == 1 end

---@type table<string, fun(reply: any): any>
local read = {
  define = read_flag,
  pause = read_flag,
  cancel = read_flag,
  retry = read_flag,
  renew = read_flag,
  advance = read_flag,
  resign = read_flag,
}

function read.get(reply) return reply ~= 0 and read_record(reply) end

function read.list(reply)
  local jobs = {}
  for i, record in ipairs(reply[2]) do
    jobs[i] = read_record(record)
  end
  return { jobs = jobs, cursor = reply[1] or nil }
end

function read.stats(reply)
  local stats = { limit = number_of(reply[8]), paused = reply[9] == 1, held = number_of(reply[10]) }
  for i, name in ipairs { "waiting", "running", "done", "failed", "cancelled", "retried", "bytes" } do
    stats[name] = reply[i]
  end
  return stats
end

function read.trade(reply)
  if reply == 0 then return { lost = true } end
  local jobs, flat = {}, reply[1]
  for at = 1, #flat, 7 do
    jobs[#jobs + 1] = {
      id = flat[at],
      name = flat[at + 1],
      key = flat[at + 2] or nil,
      plan = flat[at + 3],
      step = flat[at + 4],
      failures = flat[at + 5],
      arguments = flat[at + 6] or nil,
    }
  end
  return { jobs = jobs, cancelled = reply[2], wait = number_of(reply[3]), unfinished = reply[4] }
end

---@param request weir.StoreRequest
---@param reply any
---@return any
function wire.read(request, reply)
  if not read[request[1]] then return reply end
  return read[request[1]](reply)
end

return wire

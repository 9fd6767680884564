-- Each of weir.StoreOperations as words for the server's script, and its reply as values again.
-- Redis's Lua would round numbers that are not whole, so those go as text.
local codec = require "weir.driver.codec"
local weir = require "weir"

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

---A job's body is what the server does not look into: this head, and the arguments.
---@param job weir.NewJob|weir.ClaimedJob
---@param step integer
---@param pushed number
---@return string
local function pack_head(job, step, pushed)
  return string.pack("<s4", codec.store("job", job.name, job.plan, step, pushed))
end

---A damaged one leaves a job that fails for its plan.
---@param bytes string
---@return { bytes: string, name: string, plan: string, step: integer, pushed: number }
local function unpack_head(bytes)
  local decoded, name, plan, step, pushed = pcall(codec.decode, bytes)
  if decoded and type(name) == "string" and type(plan) == "string" and math.type(step) == "integer" then
    return { bytes = bytes, name = name, plan = plan, step = step, pushed = pushed }
  end
  return { bytes = bytes, name = "(damaged)", plan = "", step = 1, pushed = 0 }
end

-- The latest. Jobs that were pushed together have the same.
local head = unpack_head ""

---@param job table
---@param body string
---@return table
local function unpack_body(job, body)
  local head_end = #body >= 4 and 4 + string.unpack("<I4", body) or 0
  local bytes = body:sub(5, head_end)
  if bytes ~= head.bytes then head = unpack_head(bytes) end
  job.name, job.plan, job.step, job.pushed = head.name, head.plan, head.step, head.pushed
  job.arguments = head_end < #body and body:sub(head_end + 1) or nil
  return job
end

---@param jobs weir.NewJob[]
---@param past_capacity? boolean
function write.push(words, jobs, past_capacity)
  add(words, past_capacity and 1 or 0)
  local pushed, packed = weir.time(), ""
  for i, job in ipairs(jobs) do
    if i == 1 or job.name ~= jobs[i - 1].name or job.plan ~= jobs[i - 1].plan then
      packed = pack_head(job, 1, pushed)
    end
    local body = packed .. job.arguments
    if job.priority or job.front or job.delay or job.key or job.unique then
      add(words, "", body, job.priority or 0, job.front and 1 or 0, (word_of(job.delay)))
      add(words, optional(job.key), optional(job.unique))
    else
      words[#words + 1] = body
    end
  end
end

---@param worker integer
---@param job weir.ClaimedJob
function write.advance(words, worker, job)
  add(words, worker, job.id, pack_head(job, job.step, job.pushed) .. job.arguments)
end

---@param worker integer
---@param reports weir.JobReport[]
---@param most integer
function write.trade(words, worker, reports, most)
  add(words, worker, (word_of(most)))
  local n = #words
  for _, report in ipairs(reports) do
    local verdict = report.state == "done" and "done"
      or ("%s %s %s"):format(report.state, word_of(report.pause), word_of(report.hold))
    words[n + 1], words[n + 2], words[n + 3], n = report.id, verdict, report.outcome or "", n + 3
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
  local record = { id = tonumber(reply[1]), state = reply[2], key = reply[3] or nil, unique = reply[4] or nil }
  record.attempts, record.failures, record.at, record.outcome = reply[5], reply[6], number_of(reply[7]), reply[9] or nil
  return unpack_body(record, reply[8])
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

---@param request weir.StoreRequest
---@param reply any
---@return any
function wire.read(request, reply)
  if not read[request[1]] then return reply end
  return read[request[1]](reply)
end

---A trade's reply is left to its caller's thread: bodies are far cheaper to copy there than jobs.
---@param reply any[]|0
---@return weir.Trade
function wire.read_trade(reply)
  if reply == 0 then return { lost = true } end
  local jobs, ids, bodies, details = {}, table.unpack(reply[1])
  for id in ids:gmatch "%d+" do
    local job = { id = tonumber(id), failures = 0, name = "", plan = "", step = 1, pushed = 0 }
    jobs[#jobs + 1] = unpack_body(job, bodies[#jobs + 1])
  end
  for _, detail in ipairs(details) do
    jobs[detail[1]].key, jobs[detail[1]].failures = detail[2] or nil, detail[3]
  end
  return { jobs = jobs, cancelled = reply[2], wait = number_of(reply[3]), unfinished = reply[4] }
end

return wire

-- The errors of requests.
local driver = require "weir.driver.http"
local present = require "weir.common.present"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local weir = require "weir"

local failure = {}

local MAX_EXCERPT, MAX_RETRY_AFTER = 200, 24 * 60 * 60
local MIN_MASKED_COOKIE, SEARCHED_FOR_COOKIES = 4, 64 << 10
local KINDS = { timeout = "timeout", ["too long"] = "memory", ["no memory"] = "memory" }

---@param sent weir.Request
---@param kind string
---@param problem string
---@param fields table
---@return any
function failure.raise(sent, kind, problem, fields)
  return support.raise(kind, ("%s %s: %s"):format(sent.method, support.mask(sent.url), problem), fields)
end

---@param sent weir.Request
---@param cause string one of the driver's
---@param text? string
---@return any
function failure.of_transfer(sent, cause, text)
  if shortage.DESCRIPTORS[cause] then
    return failure.raise(sent, "io", "Too many open files", { code = cause, retryable = true })
  elseif cause == "too long" then
    text = ("the response is longer than max_body, %.0f bytes, or its headers than 256 KiB"):format(sent.max_body)
  elseif cause == "no memory" then
    text = "not enough memory"
  elseif cause == "unanswered" then
    text = "the connection closed before an answer; the server may have carried the request out"
  end
  local retryable = cause ~= "refused" and cause ~= "too long"
  return failure.raise(sent, KINDS[cause] or "io", text or cause, { retryable = retryable })
end

---@param headers table<string, string>
---@return number? seconds
local function retry_after(headers)
  local text = headers["retry-after"]
  if not text then return nil end
  local seconds = text:find "^%d+%.?%d*$" and tonumber(text)
  if not seconds then
    local time = driver.parse_date(text)
    -- The wait is measured by the server's own clock, if the response has a date.
    seconds = time and time - (driver.parse_date(headers.date or "") or weir.time())
  end
  return seconds and math.min(math.max(seconds, 0), MAX_RETRY_AFTER) or nil
end

---A server may quote the cookies that it refuses. They change too often to be given to weir.secret.
---@param text string
---@param jar weir.DriverCookieJar|false
---@return string
local function without_cookies(text, jar)
  local values = jar and jar:values() or {}
  table.sort(values, function(a, b) return #a > #b end)
  for _, value in ipairs(values) do
    if #value >= MIN_MASKED_COOKIE then text = text:gsub((value:gsub("%p", "%%%0")), present.MASK) end
  end
  return text
end

---The beginning of what the server has said, unless that is a page or no text.
---@param sent weir.Request
---@param response weir.Response
---@return string
local function excerpt(sent, response)
  if (response.headers["content-type"] or ""):find "html" then return "" end
  local text = without_cookies(support.mask(response.body, SEARCHED_FOR_COOKIES), sent.cookie_jar)
  text = present.abridged(text, MAX_EXCERPT):gsub("%s+", " "):match "^ ?(.*%S)"
  if not text or not utf8.len(text) or text:find "%c" then return "" end
  return ": " .. text
end

---@param sent weir.Request
---@param response weir.Response
function failure.of_status(sent, response)
  local status = response.status
  local overload = status == 429 or status == 503 or nil
  failure.raise(sent, "http", "status " .. status .. excerpt(sent, response), {
    status = status,
    response = response,
    retryable = status == 408 or status == 429 or status >= 500,
    overload = overload,
    retry_after = overload and retry_after(response.headers),
  })
end

return failure

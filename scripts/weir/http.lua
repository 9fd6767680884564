-- weir.http.
local Response = require("weir.http.response").Response
local driver = require "weir.driver.http"
local present = require "weir.common.present"
local request = require "weir.http.request"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local url = require "weir.http.url"
local weir = require "weir"

local http = { url = url.parse }

shortage.on_shortage(driver.close_idle)

-- stylua: ignore
local OPTIONS = {
  "headers", "query", "body", "json", "form", "save", "on_data", "max_body", "redirects", "connect_timeout",
  "idle_timeout", "ca_file", "check",
}
local REQUEST_OPTIONS = { "method", "url", table.unpack(OPTIONS) }

local DEFAULT_REDIRECTS, LONGEST_EXCERPT = 10, 200
local REDIRECTS = { [301] = true, [302] = true, [303] = true, [307] = true, [308] = true }
local KINDS = { network = "io", refused = "io", timeout = "timeout", ["too long"] = "memory", ["no memory"] = "memory" }

---@param sent weir.Request
---@param kind string
---@param problem string
---@param fields table
---@return any
local function fail(sent, kind, problem, fields)
  return support.raise(kind, ("%s %s: %s"):format(sent.method, support.mask(sent.url), problem), fields)
end

---@param sent weir.Request
---@param cause string
---@param text? string
---@return any
local function fail_transfer(sent, cause, text)
  if cause == "too long" then
    text = ("the response is longer than max_body, %.0f bytes, or its headers than 256 KiB"):format(sent.max_body)
  end
  if shortage.DESCRIPTORS[cause] then
    return fail(sent, "io", "Too many open files", { code = cause, retryable = true })
  end
  if cause == "no memory" then text = "not enough memory" end
  return fail(sent, KINDS[cause], text or cause, { retryable = cause ~= "refused" and cause ~= "too long" })
end

---Hands `chunk` and the rest of the body to `take`.
---@async
---@param sent weir.Request
---@param transfer weir.DriverTransfer
---@param most number
---@param take async fun(chunk: string)
---@param chunk string?
---@param ended boolean|string
local function pour(sent, transfer, most, take, chunk, ended)
  local length, text = 0, nil
  while chunk do
    length = length + #chunk
    if length > most then fail_transfer(sent, "too long") end
    if chunk ~= "" then take(chunk) end
    if ended then return end
    chunk, ended, text = transfer:next()
  end
  fail_transfer(sent, tostring(ended), text)
end

---@async
---@param sent weir.Request
---@param transfer weir.DriverTransfer
---@param options weir.HttpOptions
local function stream(sent, transfer, options, ...)
  local most, chunk, ended = options.max_body and sent.max_body or math.huge, ...
  if not options.save then return pour(sent, transfer, most, options.on_data, chunk, ended) end
  ---@async
  weir.fs.atomic(options.save, function(draft)
    weir.fs.append(draft, "")
    ---@async
    local function take(piece)
      weir.fs.append(draft, piece)
      if options.on_data then options.on_data(piece) end
    end
    pour(sent, transfer, most, take, chunk, ended)
  end)
end

---Sends the request, and returns its transfer with the first results of `next`. Or nil, a cause and a text.
---@async
---@param sent weir.Request
---@return weir.DriverTransfer?
---@return string?
---@return boolean|string?
local function begin(sent)
  local transfer, code, problem = driver.start(sent)
  if code then
    transfer:close()
    if shortage.DESCRIPTORS[code] then return nil, code end
    support.raise(
      "io",
      ("cannot read '%s': %s"):format(sent.body_file, problem),
      { code = code, path = sent.body_file }
    )
  end
  local ok, chunk, ended, text = pcall(transfer.next, transfer)
  if ok and chunk then return transfer, chunk, ended end
  transfer:close()
  if not ok then error(chunk, 0) end
  return nil, tostring(ended), text
end

---A download needs a second descriptor, for its file.
---@async
---@param sent weir.Request
local function begin_download(sent) return shortage.with_spare(begin, sent) end

---One request, whatever its status. Only a success is streamed.
---@async
---@param sent weir.Request
---@param options weir.HttpOptions
---@return weir.Response
local function exchange(sent, options)
  local _ <close> = shortage.hold()
  local transfer <close>, chunk, ended =
    shortage.retry(shortage.DESCRIPTORS, options.save and begin_download or begin, sent)
  if not transfer then return fail_transfer(sent, tostring(chunk), ended) end
  local status, headers = transfer:head()
  local response = setmetatable({ status = status, headers = headers, url = sent.url }, Response)
  if not sent.streams then
    response.body = chunk
  elseif status >= 200 and status < 300 then
    stream(sent, transfer, options, chunk, ended)
  else
    local chunks = {}
    pour(sent, transfer, sent.max_body, function(piece) chunks[#chunks + 1] = piece end, chunk, ended)
    response.body = table.concat(chunks)
  end
  return response
end

---@param headers table<string, string>
---@return number? seconds
local function retry_after(headers)
  local text = headers["retry-after"]
  if not text or text:find "^%d+%.?%d*$" then return tonumber(text) end
  local time = driver.parse_date(text)
  -- By the server's own clock, if it tells it.
  return time and math.max(time - (driver.parse_date(headers.date or "") or weir.time()), 0)
end

---The beginning of what the server has said, unless that is a page or no text.
---@param response weir.Response
---@return string
local function excerpt(response)
  if (response.headers["content-type"] or ""):find "html" then return "" end
  local text = present.abridged(response.body, LONGEST_EXCERPT):gsub("%s+", " "):match "^ ?(.*%S)"
  return text and utf8.len(text) and not text:find "%c" and ": " .. text or ""
end

---@param sent weir.Request
---@param response weir.Response
local function raise_status(sent, response)
  local status = response.status
  fail(sent, "http", "status " .. status .. excerpt(response), {
    status = status,
    response = response,
    retryable = status == 408 or status == 429 or status >= 500,
    overload = status == 429 or status == 503 or nil,
    retry_after = retry_after(response.headers),
  })
end

---@param options weir.HttpOptions
---@return number redirects
local function check_policy(options)
  local redirects = options.redirects == nil and DEFAULT_REDIRECTS or options.redirects
  if type(redirects) ~= "number" or redirects < 0 or redirects ~= redirects // 1 then
    support.bad(redirects, "redirects", "a whole number from 0 on")
  end
  if options.save ~= nil then support.path(options.save, "save") end
  if options.on_data ~= nil and not support.is_callable(options.on_data) then
    support.bad(options.on_data, "on_data", "a function")
  end
  support.flag(options.check, "check")
  return redirects --[[@as number]]
end

---@async
---@param method any
---@param address any
---@param options weir.HttpOptions whose names have been checked
---@return weir.Response
local function perform(method, address, options)
  local sent, most_redirects = request.new(method, address, options), check_policy(options)
  local response, followed = exchange(sent, options), 0
  while most_redirects > 0 and REDIRECTS[response.status] and response.headers.location do
    local target = url.parse(response.headers.location, sent.url)
    if not target or followed == most_redirects then
      local problem = target and ("more than %d redirects"):format(followed)
        or "a redirect to what is no http or https URL"
      return fail(sent, "http", problem, { status = response.status, response = response, retryable = false })
    end
    request.redirect(sent, response.status, target)
    response, followed = exchange(sent, options), followed + 1
  end
  if response.status >= 400 and options.check ~= false then raise_status(sent, response) end
  return response
end

---@param options any
---@param names string[]
---@return weir.HttpOptions
local function check_names(options, names)
  if type(options) == "table" and (options.timeout ~= nil or options.retry ~= nil) then
    support.misuse "'timeout' and 'retry' are options of a job, not of a request: { weir.http.get, timeout = ... }"
  end
  return support.options(options, names)
end

---@async
---@param options weir.HttpOptions
---@return weir.Response
function http.request(options)
  options = check_names(options, REQUEST_OPTIONS)
  return perform(options.method == nil and "GET" or options.method, options.url, options)
end

for _, method in ipairs { "get", "post", "put", "patch", "delete", "head" } do
  ---@async
  http[method] = function(address, options) return perform(method, address, check_names(options, OPTIONS)) end
end

return http

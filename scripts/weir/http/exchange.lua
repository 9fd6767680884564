-- One request and its response, whatever the status.
local Response = require("weir.http.response").Response
local driver = require "weir.driver.http"
local failure = require "weir.http.failure"
local receive = require "weir.http.receive"
local shortage = require "weir.common.shortage"
local support = require "weir.support"

shortage.on_shortage(driver.close_idle)

---Sends the request, and returns its transfer with the first results of `next`. Or nil, a cause and a text.
---@async
---@param sent weir.Request
---@return weir.DriverTransfer?
---@return string?
---@return boolean|string?
local function begin(sent)
  local transfer, code, problem, path = driver.start(sent)
  if code then
    transfer:close()
    if shortage.DESCRIPTORS[code] then return nil, code end
    support.raise("io", ("cannot read '%s': %s"):format(path, problem), { code = code, path = path })
  end
  local ok, chunk, ended, text = pcall(transfer.next, transfer)
  if ok and chunk then return transfer, chunk, ended end
  transfer:close()
  if not ok then error(chunk, 0) end
  if ended == "stale" then return begin(sent) end
  return nil, tostring(ended), text
end

---A download needs a second descriptor, for its file.
---@async
---@param sent weir.Request
local function begin_download(sent) return shortage.with_spare(begin, sent) end

---@async
---@param sent weir.Request
---@param options weir.HttpOptions
---@return weir.Response
return function(sent, options)
  local _ <close> = shortage.hold()
  local transfer <close>, chunk, ended =
    shortage.retry(shortage.DESCRIPTORS, options.save and begin_download or begin, sent)
  if not (transfer and chunk) then return failure.of_transfer(sent, tostring(chunk), ended) end
  local status, headers = transfer:head()
  local response = setmetatable({ status = status, headers = headers, url = sent.url, body = chunk }, Response)
  if sent.streams or headers["content-encoding"] or #chunk > sent.max_body then
    response.body =
      receive({ sent = sent, response = response, transfer = transfer, chunk = chunk, ended = ended }, options)
  end
  return response
end

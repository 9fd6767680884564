-- Takes a response's body from its transfer, inflates it, and hands it to where the options say.
local EventParser = require "weir.http.events"
local driver = require "weir.driver.http"
local encoding = require "weir.http.encoding"
local failure = require "weir.http.failure"
local weir = require "weir"

---@alias weir.HttpTake async fun(piece: string)

---A body that has begun to come.
---@class weir.HttpIncoming
---@field sent weir.Request
---@field response weir.Response
---@field transfer weir.DriverTransfer
---@field chunk string the first
---@field ended boolean

---Hands the bytes to `take` as they were sent, in pieces that are not empty. Says whether there were any.
---@async
---@param body weir.HttpIncoming
---@param take weir.HttpTake
---@return boolean
local function pour_raw(body, take)
  local chunk, ended, text = body.chunk, body.ended, nil ---@type string?, boolean|string, string?
  while chunk do
    if chunk ~= "" then take(chunk) end
    if ended then return body.chunk ~= "" end
    chunk, ended, text = body.transfer:next()
  end
  return failure.of_transfer(body.sent, tostring(ended), text)
end

---Whether only the end of the connection marks the end of this body.
---@param body weir.HttpIncoming
---@return boolean
local function is_unframed(body)
  local headers = body.response.headers
  local has_body = body.response.status == 200 and body.sent.method ~= "HEAD"
  return has_body and not headers["content-length"] and not headers["transfer-encoding"]
end

---@async
---@param body weir.HttpIncoming
---@param compression string|false
---@param take weir.HttpTake
local function pour_inflated(body, compression, take)
  local sent = body.sent
  local inflater <close> = driver.inflater(compression == "deflate")
  ---@async
  local has_bytes = pour_raw(body, function(chunk)
    if not compression then
      local names = body.response.headers["content-encoding"]
      failure.of_transfer(sent, "refused", ("the body is encoded as '%s', which weir cannot inflate"):format(names))
    end
    local used = 0 ---@type integer|string?
    while used do
      local piece
      piece, used = inflater:inflate(chunk, used --[[@as integer]])
      if not piece then return failure.of_transfer(sent, "refused", "the compressed body is damaged: " .. used) end
      if piece ~= "" then take(piece) end
    end
  end)
  if not inflater:is_whole() and (has_bytes or is_unframed(body)) then
    failure.of_transfer(sent, "network", "the compressed body is cut off")
  end
end

---@async
---@param body weir.HttpIncoming
---@param most number bytes, once it is inflated
---@param take weir.HttpTake
local function pour(body, most, take)
  local length, compression = 0, encoding.of(body.sent, body.response)
  ---@async
  local function take_within_bound(piece)
    length = length + #piece
    if length > most then failure.of_transfer(body.sent, "too long") end
    take(piece)
  end
  if compression == nil then
    pour_raw(body, take_within_bound)
  else
    pour_inflated(body, compression, take_within_bound)
  end
end

---Raises if the events have not ended well. Servers label events in several ways, so the type alone refuses nothing.
---@param body weir.HttpIncoming
---@param events weir.EventParser
local function check_events(body, events)
  local media_type = (body.response.headers["content-type"] or ""):lower():match "^[^; ]*"
  if events.count == 0 and body.chunk ~= "" and media_type ~= "text/event-stream" then
    local problem = ("expected server-sent events, but the body has none, and its type is '%s'"):format(media_type)
    failure.raise(body.sent, "parse", problem, { status = body.response.status, retryable = false })
  elseif not events:is_whole() then
    failure.of_transfer(body.sent, "network", "the body ends inside an event")
  end
end

---@async
---@param body weir.HttpIncoming
---@param options weir.HttpOptions
---@param draft? string the file to add it to
local function stream(body, options, draft)
  local sent, on_data = body.sent, options.on_data
  local events = options.on_event and EventParser.new(options.on_event, sent.max_body)
  if draft then weir.fs.append(draft, "") end
  ---@async
  pour(body, options.max_body and sent.max_body or math.huge, function(piece)
    if draft then weir.fs.append(draft, piece) end
    if on_data then on_data(piece) end
    if events and not events:feed(piece) then
      local problem = ("an event is longer than max_body, %.0f bytes"):format(sent.max_body)
      failure.raise(sent, "memory", problem, { retryable = false })
    end
  end)
  if events then check_events(body, events) end
end

---Returns the body, or nil if it was streamed. Only a success is streamed.
---@async
---@param body weir.HttpIncoming
---@param options weir.HttpOptions
---@return string?
return function(body, options)
  local sent, status = body.sent, body.response.status
  if not sent.streams or status < 200 or status >= 300 then
    local pieces = {}
    pour(body, sent.max_body, function(piece) pieces[#pieces + 1] = piece end)
    return #pieces == 1 and pieces[1] or table.concat(pieces)
  elseif options.save then
    ---@async
    weir.fs.atomic(options.save, function(draft) stream(body, options, draft) end)
  else
    stream(body, options)
  end
  return nil
end

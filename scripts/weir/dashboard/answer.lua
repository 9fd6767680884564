-- Makes the dashboard's HTTP answers.
local present = require "weir.common.present"
local weir = require "weir"

---@param value table
---@return string
local function as_json(value)
  local is_encoded, text = pcall(weir.json.encode, value)
  return is_encoded and text or weir.json.encode(present.plain(value))
end

---@param status integer
---@param body? string|table a table goes as JSON, and a text with no type as a line
---@param content_type? string
---@return integer status
---@return string body
---@return table<string, string> headers
local function answer(status, body, content_type)
  if type(body) == "table" then return answer(status, as_json(body), "application/json") end
  local headers =
    { ["Cache-Control"] = "no-store", ["X-Content-Type-Options"] = "nosniff", ["Referrer-Policy"] = "same-origin" }
  headers["Content-Type"] = body and (content_type or "text/plain; charset=utf-8")
  return status, body and body .. (content_type and "" or "\n") or "", headers
end

return answer

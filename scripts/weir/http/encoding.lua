-- Compression of responses: what is asked for, and what a response's headers mean.
local encoding = {}

local ACCEPTED = "gzip, deflate"

-- Servers also put other words in Content-Encoding, such as "UTF-8" and "aws-chunked". Those change nothing.
local COMPRESSIONS =
  { gzip = "gzip", ["x-gzip"] = "gzip", deflate = "deflate", br = false, zstd = false, compress = false }

---The value of Accept-Encoding. The caller's own counts unless it offers what weir cannot inflate.
---@param headers table<string, string> the request's
---@return string
function encoding.accepted(headers)
  local own = headers["accept-encoding"]
  if not own then return headers.range and "identity" or ACCEPTED end
  for name in own:lower():gmatch "[%w*-]+" do
    if name == "*" or COMPRESSIONS[name] == false then return ACCEPTED end
  end
  return own
end

---"gzip" or "deflate"; nil if the body stays as it is; false if it is compressed in a way that weir cannot undo.
---@param sent weir.Request
---@param response weir.Response
---@return string|false?
function encoding.of(sent, response)
  local names, found = response.headers["content-encoding"], nil
  -- A range of a compressed stream cannot be inflated by itself.
  if not names or sent.keeps_encoding or response.status == 206 then return nil end
  for name in names:lower():gmatch "[%w-]+" do
    if COMPRESSIONS[name] ~= nil then found = found == nil and COMPRESSIONS[name] end
  end
  return found
end

return encoding

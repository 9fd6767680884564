-- Checks the options that give a request its body.
local fields = require "weir.http.fields"
local percent = require "weir.common.percent"
local support = require "weir.support"
local weir = require "weir"

---A name stands between quotes in its part's header, and browsers escape it in this way.
---@param name string
---@return string
local function escape(name) return percent.encode(name, '["\0\r\n]') end

---@param name string
---@param given table
---@return weir.DriverPart
local function file_part(name, given)
  support.options(given, { "file", "filename", "type" })
  local path = support.path(given.file, "multipart file")
  local filename = given.filename == nil and path:match "[^/]*$" or support.path(given.filename, "multipart filename")
  local media_type = given.type == nil and "application/octet-stream" or given.type
  if type(media_type) ~= "string" or not media_type:find "^[ -~]+$" then
    support.bad(media_type, "multipart type", 'one such as "image/png"')
  end
  return { name = escape(name), file = path, filename = escape(filename), type = media_type }
end

---Files come last, since a server that streams them must know the values by then.
---@param given any
---@return weir.DriverPart[]
local function multipart(given)
  local values, files = {}, {}
  fields.each(given, "multipart", function(name, value)
    if type(value) == "table" and value.file ~= nil then
      files[#files + 1] = file_part(name, value)
    elseif type(value) == "table" then
      support.bad(value, "multipart", "text, numbers or { file = path } by name")
    else
      values[#values + 1] = { name = escape(name), text = fields.checked_text(value, "multipart") }
    end
  end)
  return table.move(files, 1, #files, #values + 1, values)
end

---@param options weir.HttpOptions
---@param content_type? string the caller's
---@return weir.DriverBody?
---@return string? content_type
return function(options, content_type)
  local body = options.body
  local count = (body ~= nil and 1 or 0) + (options.json ~= nil and 1 or 0) + (options.form ~= nil and 1 or 0)
  if count + (options.multipart ~= nil and 1 or 0) > 1 then
    support.misuse "give only one of `body`, `json`, `form` and `multipart`"
  elseif options.json ~= nil then
    return weir.json.encode(options.json), content_type or "application/json"
  elseif options.form ~= nil then
    return fields.encode(options.form, "form"), content_type or "application/x-www-form-urlencoded"
  elseif options.multipart ~= nil then
    -- libcurl adds the boundary. Any other type, such as a client's default, would make the body unreadable.
    return multipart(options.multipart), (content_type or ""):match "^multipart/.*" or "multipart/form-data"
  elseif type(body) == "table" and body.file ~= nil then
    return { file = support.path(support.options(body, { "file" }).file, "body.file") }, content_type
  elseif body ~= nil and type(body) ~= "string" then
    support.bad(body, "body", "a string or { file = path }; a table goes in `json` or `form`")
  end
  return body, content_type
end

-- weir.hash.
local driver = require "weir.driver.sodium"
local fs_driver = require "weir.driver.fs"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local system = require "weir.fs.system"

local hash = {}

local OPTIONS = { "raw" }

-- Each file that is being hashed holds a few chunks, and there may be hundreds of files at once.
local CHUNK_SIZE = 64 << 10

---@param options? weir.HashOptions
---@return boolean?
local function is_raw(options) return options ~= nil and support.flag(support.options(options, OPTIONS).raw, "raw") end

---@param text string
---@param options? weir.HashOptions
---@return string
function hash.sha256(text, options)
  if type(text) ~= "string" then support.bad(text, "text", "a string") end
  return driver.sha256(text, is_raw(options))
end

---@param key string
---@param text string
---@param options? weir.HashOptions
---@return string
function hash.hmac(key, text, options)
  if type(key) ~= "string" then support.misuse("bad key: expected a string, got " .. type(key)) end
  if type(text) ~= "string" then support.bad(text, "text", "a string") end
  return driver.hmac(key, text, is_raw(options))
end

---@async
---@param path string
---@param options? weir.HashOptions
---@return string
function hash.file(path, options)
  local raw, hasher = is_raw(options), driver.hasher()
  local _ <close> = shortage.hold()
  local file <close> = fs_driver.file()
  local status = system.must("read", path, system.call(file, "open", support.path(path), "read"))
  for chunk in system.chunks(file, path, status, CHUNK_SIZE) do
    hasher:update(chunk)
  end
  return hasher:finish(raw)
end

return hash

-- The main task of a pool's thread.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

---The caller's result may be kept once the call has returned, so its writes must not wait in a buffer.
---@param reply string
---@return string
local function after_flushing(reply)
  local path, code, message = core.flush_all()
  if path then support.raise("io", ("cannot write to '%s': %s"):format(path, message), { code = code, path = path }) end
  return reply
end

---@async
---@param port weir.DriverPort
---@param setup string
local function serve(port, setup)
  local name, is_private
  name, is_private, package.path, package.cpath = codec.decode(setup)
  local function dispatch(method, ...)
    local module = (is_private and require or _G.require)(name)
    local fn = type(module) == "table" and module[method]
    if not fn then error(("module '%s' has no function '%s'"):format(name, method), 0) end
    return after_flushing(codec.copy(true, fn(...)))
  end
  local function run() return dispatch(codec.decode(port.begin())) end
  while port.take() do
    local ok, result = weir.spawn(run):result()
    port.finish()
    if not ok then
      local copied, bytes = pcall(codec.copy, false, result)
      result = copied and bytes or codec.copy(false, tostring(result))
    end
    port.reply(result)
  end
  if core.has_unseen() then port.note_unseen() end
  os.exit(0)
end

return { serve = serve }

-- Stands for weir.support, whose errors become tables here so that a target can tell them from a parser's own faults.
local support = {}

function support.raise(kind, message, fields)
  local err = fields or {}
  err.kind, err.message = kind, message
  error(err)
end

function support.misuse(message) support.raise("misuse", message) end

function support.bad(_, name, expected) support.misuse(("bad %s: expected %s"):format(name, expected)) end

function support.options(options) return options or {} end

function support.path(path) return path end

function support.flag() end

function support.is_callable(value) return type(value) == "function" end

function support.facade(class)
  return function(object) return setmetatable(object, class) end
end

function support.storable(metatable) return metatable end

function support.defer() end

function support.undefer() end

---The result of `fn(...)`; or nil and its error, which must be one of these with a message that matches `pattern`.
function support.attempt(pattern, fn, ...)
  local ok, result = xpcall(fn, debug.traceback, ...)
  if ok then return result end
  if not (result.kind and result.message:find(pattern)) then error(result.message or result, 0) end
  return nil, result
end

package.loaded["weir.support"] = support

return support

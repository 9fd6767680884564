-- support.require: loads a third party's file under the kind of chunk name that weir's own Lua has. The interrupt hook,
-- tracebacks and the positions of errors all tell library code from a script's by that name.
local support = require "weir.support"

local CHUNK_PREFIX = "=weir:"

local package, require_public, globals = package, _G.require, _G

---@param name string
---@return function? chunk nil if the module is no Lua file, which is for `require` to deal with
local function compile(name)
  local path = package.searchpath(name, package.path)
  if not path then return nil end
  local file <close> = assert(io.open(path))
  local chunk, problem = load(assert(file:read "a"), CHUNK_PREFIX .. name, "t", globals)
  return chunk or support.misuse(("error loading module '%s' from file '%s': %s"):format(name, path, problem))
end

---@async
---@param name string
---@return any
return function(name)
  if type(name) ~= "string" then support.bad(name, "module", "a name for `require`") end
  if not package.loaded[name] and not package.preload[name] then package.preload[name] = compile(name) end
  return (require_public(name))
end

-- `require` for a module that is not loaded yet. Unlike Lua's own, it lets the module wait.
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

local loaded, getinfo = package.loaded, debug.getinfo

---A module that is being loaded. Other tasks that need it wait, so that it runs once.
---@class weir.Loading
---@field name string
---@field task weir.Task
---@field thread thread
---@field wakes function[]
local Loading = {}

---@type table<string, weir.Loading>
local under_way = {}

function Loading:__close()
  under_way[self.name] = nil
  for _, wake in ipairs(self.wakes) do
    wake()
  end
end

---@param name string
---@param err any of a searcher
---@return any
local function explain(name, err)
  local symbol = type(err) == "string" and err:match "undefined symbol: (weir_[%w_]+)"
  if not symbol then return err end
  return support.misuse(("module '%s' was built for a newer weir: this one has no %s"):format(name, symbol))
end

---@param name string
---@return function loader
---@return any data
local function search(name)
  local complaints = {}
  for _, searcher in ipairs(package.searchers) do
    local ok, found, data = pcall(searcher, name)
    if not ok then error(explain(name, found), 0) end
    if type(found) == "function" then return found, data end
    if type(found) == "string" then complaints[#complaints + 1] = "\n\t" .. found end
  end
  return support.misuse(("module '%s' not found:%s"):format(name, table.concat(complaints)))
end

---@async
---@param name string
local function await_others(name)
  local other = under_way[name]
  while other and coroutine.status(other.thread) ~= "dead" do
    if other.task == weir.current() then support.misuse(("module '%s' requires itself"):format(name)) end
    core.suspend(function(wake) table.insert(other.wakes, wake) end, ("module '%s' to load"):format(name))
    other = under_way[name]
  end
end

---@async
---@param name string
---@return any module
---@return any data
local function load(name)
  await_others(name)
  if loaded[name] then return loaded[name] end
  local loader, data = search(name)
  local mine <close> =
    setmetatable({ name = name, task = weir.current(), thread = coroutine.running(), wakes = {} }, Loading)
  under_way[name] = mine
  if getinfo(loader, "S").what == "main" then
    core.chunks[#core.chunks + 1], core.chunks[name] = loader, loader
  end
  local module = loader(name, data)
  if module ~= nil then loaded[name] = module end
  if loaded[name] == nil then loaded[name] = true end
  return loaded[name], data
end

return { load = load }

-- q:each and q:map.
local Collector = require "weir.flow.collector"
local core = require "weir.core"
local source = require "weir.flow.source"
local support = require "weir.support"
local weir = require "weir"

---@async
---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
---@param keeps_results boolean
---@return table|integer results or the number of items
local function run(queue, items, job, keeps_results)
  local group <close> = core.group(queue, nil, keeps_results and "map" or "each")
  local feed, chain = source.feeder(items), weir.chain(job)
  local size = source.size(items)
  local collector = keeps_results and Collector.new(queue, getmetatable(items) == nil and size or 0)
    or Collector.without_results(queue)
  group:promise(size)
  local refusal, count = feed(group, chain, collector)
  core.gather(group, collector)
  return collector:conclude(refusal) or count --[[@as integer]]
end

---@async
---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
local function each(queue, items, job, ...)
  if ... ~= nil then support.misuse "each takes a source and a job, and no more; options go in the job" end
  return run(queue, items, job, false)
end

---@async
---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
local function map(queue, items, job, ...)
  if ... ~= nil then support.misuse "map takes a source and a job, and no more; options go in the job" end
  return run(queue, items, job, true)
end

return { each = each, map = map }

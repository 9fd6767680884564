-- q:map.
local Collector = require "weir.flow.collector"
local core = require "weir.core"
local source = require "weir.flow.source"
local support = require "weir.support"
local weir = require "weir"

---@async
---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
---@return any[]
local function map(queue, items, job, ...)
  if ... ~= nil then support.misuse "map takes a source and a job, and no more; options go in the job" end
  local group <close> = core.group(queue)
  local read, chain, collector = source.reader(items), weir.chain(job), Collector.new(queue)
  group:promise(source.size(items))
  ---@async
  local refusal = read(function(index, item)
    group:push_item(index, chain, item)
    for task, position, state in group.poll, group do
      collector:add(task, position, state)
    end
  end)
  for task, position, state in group.next, group do
    collector:add(task, position, state)
  end
  return collector:conclude(refusal)
end

return { map = map }

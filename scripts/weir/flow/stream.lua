-- q:stream. A feeder reads the source beside the caller, so that results flow while the source waits.
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local source = require "weir.flow.source"
local support = require "weir.support"
local weir = require "weir"

-- The feeder's tag in the group; the tasks have their index.
local FEEDER = 0

---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
---@param options? { ordered: boolean? }
---@return weir.Stream
local function stream(queue, items, job, options)
  local ordered = support.flag(support.options(options, { "ordered" }).ordered, "ordered")
  local feed, chain = source.feeder(items), weir.chain(job)
  local group = core.group(queue)
  local feeder ---@type weir.Task?

  ---Raises, once, whatever kept the stream from reaching the end of its source.
  ---@async
  ---@param is_drained boolean
  local function conclude(is_drained)
    local ended = feeder
    feeder = nil
    group:close()
    if not ended then return end
    local refusal = ended:await()
    if is_drained or core.is_drain(refusal) then core.raise_drained() end
    if refusal then error(refusal, 0) end
  end

  ---@async
  ---@param err any
  local function close(err)
    feeder = nil
    group:close(err)
  end

  local self = core.stream(group, ordered, conclude, close)
  if hooks.note_failures then hooks.note_failures(self, core.dismiss_unread) end
  group:promise(source.size(items))
  ---@async
  local function read_source() return (feed(group, chain, self)) end
  feeder = group:spawn(FEEDER, { read_source, name = "the source of a stream" })
  return self
end

return { stream = stream }

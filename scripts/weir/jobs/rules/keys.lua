-- Who may pass a workflow that keeps its key's place while it waits: only itself, its descendants and its undo jobs.
local details = require "weir.jobs.rules.details"
local limits = require "weir.jobs.rules.limits"

local keys = {}

---Where a new job goes in the line of its key, if it may pass one of its ancestors there. Descendants of later jobs go
---first, since those are what the earlier ones are waiting for.
---@param q weir.QueueContext
---@param key string
---@param lineage table[]? nearest first
---@return number?
function keys.rank_of_descendant(q, key, lineage)
  for _, ancestor in ipairs(lineage or {}) do
    if ancestor.queue == q.name and ancestor.key == key then return limits.DESCENDANT_RANK - ancestor.id end
  end
  return nil
end

---How many of the key's holders are in the way of a job that has a `key_rank`.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param holders integer
---@return integer
function keys.count_in_the_way(q, job, holders)
  if job.holds_key then
    local running = 0
    for _, other in ipairs(holders > 1 and q.tx.list("running", q.state.running + 1) or {}) do
      if other.key == job.key then running = running + 1 end
    end
    return running
  end
  for _, ancestor in ipairs(details.load(q, job).lineage or {}) do
    local holder = ancestor.queue == q.name and ancestor.key == job.key and q.tx.load({ ancestor.id })[1]
    if holder and holder.holds_key and not holder.worker then holders = holders - 1 end
  end
  return holders
end

return keys

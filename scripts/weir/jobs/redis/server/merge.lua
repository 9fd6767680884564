-- The first jobs of two lists that are each in the order of the line.

---@param job weir.JobRow
---@param plain weir.JobRow
---@return boolean
local function is_before(job, plain)
  if job.rank ~= plain.rank then return job.rank < plain.rank end
  return (job.fair_turn or job.turn) < plain.turn
end

---@param some weir.JobRow[]
---@param others weir.JobRow[] plain ones
---@param most integer
---@return weir.JobRow[]
return function(some, others, most)
  local jobs, i, j = {}, 1, 1
  for position = 1, math.min(most, #some + #others) do
    local a, b = some[i], others[j]
    if not b or a and is_before(a, b) then
      jobs[position], i = a, i + 1
    else
      jobs[position], j = b, j + 1
    end
  end
  return jobs
end

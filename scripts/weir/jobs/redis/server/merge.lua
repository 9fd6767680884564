-- The first jobs of two lists that are each in the order of the line.

---@param some weir.JobRow[]
---@param others weir.JobRow[] plain ones
---@param most integer
---@return weir.JobRow[]
return function(some, others, most)
  local jobs, i, j = {}, 1, 1
  for position = 1, math.min(most, #some + #others) do
    local a, b = some[i], others[j]
    if not b or a and (a.rank < b.rank or a.rank == b.rank and (a.fair_turn or a.turn) < b.turn) then
      jobs[position], i = a, i + 1
    else
      jobs[position], j = b, j + 1
    end
  end
  return jobs
end

-- Work for threads that takes only the processor.
local function sum(count)
  local total = 0
  for i = 1, count do
    total = total ~ i * 3
  end
  return total
end

return { sum = sum }

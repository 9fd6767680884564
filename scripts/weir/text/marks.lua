-- Looks for the bytes with which a kind of file begins.

---Returns a function that reads until the first bytes tell which of the marks they begin with, if any. It returns those
---bytes and that mark. A pipe is never waited for once its bytes can be no mark.
---@param read weir.Read
---@param marks table<string, any>
---@return async fun(): string, string?
local function finder(read, marks)
  local head = "" -- kept here, since a read may be cancelled
  ---@async
  return function()
    while true do
      local undecided = false
      for mark in pairs(marks) do
        if head:sub(1, #mark) == mark then return head, mark end
        undecided = undecided or mark:sub(1, #head) == head
      end
      local chunk = undecided and read()
      if not chunk then return head, nil end
      head = head .. chunk
    end
  end
end

return finder

-- The text of the server's script: the files in server/, each as a module, and the rules that all stores share.
local rules = require "weir.jobs.rules"

local fields = {}
for name, value in pairs(rules) do
  table.insert(fields, ("%s = %s"):format(name, tostring(value):gsub(",", ".")))
end
table.sort(fields) -- one text in every process, and so one copy on the server

local parts = {
  ("local modules = { ['weir.jobs.rules'] = { %s } }"):format(table.concat(fields, ", ")),
  "local function require(name) return modules[name] end",
}
for _, part in ipairs { "keys", "records", "line", "fresh", "bulk", "leases", "claim", "operations", "main" } do
  local name = "weir.jobs.redis.server." .. part
  table.insert(parts, ("modules[%q] = (function()\n%send)()"):format(name, require(name)))
end
table.insert(parts, "return modules['weir.jobs.redis.server.main']")

return table.concat(parts, "\n")

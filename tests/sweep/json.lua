local weir = require "weir"

local json = weir.json
local TEXT = ('{"list":[1,2.5,null,[],{"deep":"%s"}],"name":"\\n"}'):format(("x\\n"):rep(600))

require "support.sweep"(function()
  assert(json.encode(json.decode(TEXT)) == TEXT)
  local _, err = pcall(json.decode, "[1,")
  if type(err) ~= "table" then error(err, 0) end
  assert(err.kind == "parse" and err.column == 3)
end, { only_memory = true })

-- Builds a C program in parallel, as a graph. A second run does only what has gone stale.
--   weir examples/build.lua examples/greeter /tmp/greeter && /tmp/greeter/program
local weir = require "weir"
local fs = weir.fs

local sources, out = ...
if not out then
  io.stderr:write "usage: weir build.lua SOURCE_DIRECTORY OUTPUT_DIRECTORY\n"
  os.exit(2)
end

---Makes `output` unless it is up to date. An interrupted compiler leaves nothing that looks so.
---@param output string
---@param inputs string[]
---@param arguments string[]
---@return string output
local function make(output, inputs, arguments)
  if fs.stale(output, inputs) then
    fs.atomic(output, function(draft) weir.run { "cc", "-o", draft, table.unpack(arguments) } end)
    print("made " .. output)
  end
  return output
end

local headers = fs.glob(sources .. "/*.h")
local nodes, objects = {}, {}
for _, source in ipairs(fs.glob(sources .. "/*.c")) do
  local object = source:match "([^/]*)%.c$" .. ".o"
  table.insert(objects, object)
  nodes[object] = function() return make(out .. "/" .. object, { source, table.unpack(headers) }, { "-c", source }) end
end
-- A node gets the results of those that it needs: here, the paths of the objects.
nodes.program = { function(...) return make(out .. "/program", { ... }, { ... }) end, needs = objects }

fs.mkdir(out)
weir.limit(weir.cores)
weir.graph(nodes)

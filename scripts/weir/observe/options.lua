-- Starts the watchers that the command's options ask for.
local hub = require "weir.observe.hub"

---@param options { summary: boolean, log: string?, trace: string?, listen: string? }
local function apply(options)
  if options.listen then require("weir.dashboard.server").start(options.listen) end
  if options.log then hub.add(require "weir.observe.log_file"(options.log)) end
  if options.trace then hub.add(require "weir.observe.trace"(options.trace)) end
  if options.summary then hub.add(require "weir.observe.summary") end
end

return { apply = apply }

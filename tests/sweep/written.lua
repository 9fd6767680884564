local require_bundled = debug.getregistry()["weir.require"]
require_bundled("weir.observe.options").apply { log = "/dev/null", trace = "/dev/null" }

require "support.sweep"(function(q)
  local first = q:push(os.clock)
  q:push({ error, needs = { first }, retry = { retries = 1, delay = 0 } }, ("long"):rep(3000))
  pcall(q.wait, q)
end)

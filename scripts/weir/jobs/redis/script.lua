-- The text of the server's script: the rules, and the files in server/, each as a module.
--
-- Redis keeps nothing from one run of a script to the next, so a run loads only the modules that it needs.
local FOLDERS = {
  ["weir.jobs.rules."] = [[batch bounds children chores claim control details history keys lanes leases limits links
    push quotas reads schedules suspension timers transitions]],
  ["weir.jobs.redis."] = "names",
  ["weir.jobs.redis.server."] = "keys lookups main merge migrate queue records runs",
}

local branches = {}
for folder, files in pairs(FOLDERS) do
  for file in files:gmatch "%S+" do
    local name = folder .. file
    table.insert(branches, ("if name == %q then\n%s"):format(name, require(name .. ".lua")))
  end
end
table.sort(branches) -- one text in every process, and so one copy on the server

return ([[
local modules, require = {}, nil
local function load_module(name)
%s
end
end
function require(name)
  local module = modules[name]
  if not module then
    module = load_module(name)
    modules[name] = module
  end
  return module
end
return load_module "weir.jobs.redis.server.main"
]]):format(table.concat(branches, "else"))

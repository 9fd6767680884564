std = "lua54"
max_line_length = 120
self = false
exclude_files = { "build" }

-- LuaUnit finds its suites among the globals, and scripts inside strings run long.
files["tests"] = { allow_defined_top = true, max_line_length = 160, ignore = { "131/Test.*" } }

-- Declarations for the type checker have parameters and no bodies.
files["scripts/types"] = { unused = false }

-- Redis runs these, with Lua 5.1.
files["scripts/weir/jobs/rules"] = { std = "min" }
files["scripts/weir/jobs/redis/server"] = { std = "lua51", read_globals = { "redis", "cmsgpack", "struct", "KEYS", "ARGV" } }

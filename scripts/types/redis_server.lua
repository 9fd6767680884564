---@meta
-- What Redis gives to the scripts in scripts/weir/jobs/redis/server, which it runs on Lua 5.1.
-- luacheck: globals redis cmsgpack struct KEYS ARGV

---@type { call: fun(...): (any), pcall: fun(...): any }
redis = nil

---@type { pack: fun(value: any): (string), unpack: fun(bytes: string): any }
cmsgpack = nil

---@type { pack: fun(format: string, ...): (string), unpack: fun(format: string, bytes: string, at?: integer): any }
struct = nil

---@type string[]
KEYS = nil

---@type string[]
ARGV = nil

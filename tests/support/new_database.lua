-- The URL of an empty store on the server at POSTGRES_URL, for a suite that the one with the server has started. Making a
-- database is slow, so two are used in turn.
local weir = require "weir"

local count = 0

local function psql(url, sql)
  weir.run({ "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-c", sql, url }, { stderr = "capture" })
end

return function()
  count = count + 1
  local server, name = assert(os.getenv "POSTGRES_URL"), "test" .. count % 2
  local url = server:gsub("postgres$", name)
  if count <= 2 then psql(server, "CREATE DATABASE " .. name) end
  if count > 2 then psql(url, "DROP SCHEMA IF EXISTS weir CASCADE") end
  return url
end

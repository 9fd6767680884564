-- The URLs of libpq. No message repeats one, since it may hold a password.
local driver = require "weir.driver.postgres"
local support = require "weir.support"

local url = {}

---Raises unless libpq can read the URL.
---@param text string
---@return string shown the URL without its user, password and query
function url.check(text)
  local scheme, rest = text:match "^(%a+://)(.*)"
  rest = rest:match "^[^/@]*@(.*)" or rest
  local place = rest:match "^[^?]*"
  local problem = driver.check_url(text)
  -- libpq would take a part of such a password for the host or the database, and name it in errors.
  if place:find "@" or not rest:find "^[^?]*%?[%w_]+=" and rest:find "@" then
    problem = "write @ and / in a password as %40 and %2F"
  elseif text:find "\0" then
    problem = "it has a zero byte"
  elseif problem and not problem:find '^invalid URI query parameter: "[%l_]+"' then
    problem = problem:gsub(':? ?".*', "")
  end
  if problem then support.misuse("bad URL: " .. problem:gsub("\n$", "")) end
  return scheme .. place
end

return url

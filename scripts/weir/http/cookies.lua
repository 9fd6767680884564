-- Cookies, in a jar for each origin. A single jar would give them to a host's other ports, and to other hosts of its
-- domain.
local driver = require "weir.driver.http"

local cookies = {}

---@alias weir.Cookies table<string, weir.DriverCookieJar> by origin

local Jars = {}

function Jars:__close()
  for _, jar in next, self do
    jar:close()
  end
end

---An empty set of cookie jars. It may be closed, or left to the collector.
---@return weir.Cookies
function cookies.new() return setmetatable({}, Jars) end

---@param jars weir.Cookies
---@param origin string
---@return weir.DriverCookieJar
function cookies.jar(jars, origin)
  jars[origin] = jars[origin] or driver.cookie_jar()
  return jars[origin]
end

return cookies

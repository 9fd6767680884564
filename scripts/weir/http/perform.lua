-- A request from its options to its last response: redirects, cookies, a login, and the check of the status.
local cookies = require "weir.http.cookies"
local exchange = require "weir.http.exchange"
local failure = require "weir.http.failure"
local request = require "weir.http.request"
local url = require "weir.http.url"

local REDIRECTS = { [301] = true, [302] = true, [303] = true, [307] = true, [308] = true }

---After a 401 the request is sent once more: only this one, and not one that has redirected to it.
---@async
---@param sent weir.Request
---@param options weir.HttpOptions
---@param login? weir.Login
---@return weir.Response
local function exchange_logged_in(sent, options, login)
  local credential = login and login:credential()
  if not (login and credential) then return exchange(sent, options) end
  sent.headers.authorization = credential.value
  local response = exchange(sent, options)
  if response.status ~= 401 then return response end
  sent.headers.authorization = assert(login:credential(credential)).value
  return exchange(sent, options)
end

---@async
---@param method any
---@param address any
---@param options weir.HttpOptions whose names have been checked
---@param login? weir.Login for the origin of `address`
---@param kept_cookies? weir.Cookies
---@return weir.Response
return function(method, address, options, login, kept_cookies)
  local sent = request.new(method, address, options)
  local own_cookies <close> = not kept_cookies and sent.redirects > 0 and cookies.new()
  local jars, origin, followed = kept_cookies or own_cookies, sent.origin, 0
  while true do
    sent.cookie_jar = jars and cookies.jar(jars, sent.origin)
    local response = exchange_logged_in(sent, options, login)
    local status, location = response.status, response.headers.location
    if not (sent.redirects > 0 and REDIRECTS[status] and location) then
      if status >= 400 and options.check ~= false then failure.of_status(sent, response) end
      return response
    end
    local target = url.parse(location, sent.url)
    if not target or followed == sent.redirects then
      local problem = target and ("more than %d redirects"):format(followed)
        or "a redirect to what is no http or https URL"
      return failure.raise(sent, "http", problem, { status = status, response = response, retryable = false })
    end
    request.redirect(sent, status, target)
    followed = followed + 1
    -- The login is not used again even if a redirect leads back, since the other origin would have chosen that request.
    if sent.origin ~= origin then login = nil end
  end
end

-- http.client, its logins, and cookies.
local lu = require "luaunit"
local serve = require("support.http").serve
local suite = require "support.suite"
local weir = require "weir"

local http, raises, refuses = weir.http, suite.raises, suite.refuses

local function redirect(to, code) return { query = { code = code or 302, to = to } } end

TestDefaults = {}

function TestDefaults.test_a_path_goes_after_the_base()
  local site = serve()
  for _, base in ipairs { site .. "/v1", site .. "/v1/" } do
    local api = http.client { base = base, check = false }
    for _, path in ipairs { "a:b", "/a:b", "//a:b", site .. "/v1/a:b" } do
      lu.assertEquals(api:get(path).url, site .. "/v1/a:b")
    end
    lu.assertEquals({ api:request({}).url, api:head("?a").url }, { base, base .. "?a" })
  end
end

function TestDefaults.test_a_request_adds_to_them_or_overrides_them()
  local site = serve()
  local api = http.client { base = site, headers = { A = 1, b = 2 }, query = { x = 1, y = 2, z = 3 }, check = false }
  local echo = api:patch("echo?z=0", { headers = { B = 3 }, query = { y = 4 }, json = 5 }):json()
  lu.assertEquals(
    { echo.method, echo.path, echo.headers.a, echo.headers.b, echo.body },
    { "PATCH", "/echo?z=0&x=1&y=4", "1", "3", "5" }
  )
  raises("http", api.get, api, "absent", { check = true })
end

function TestDefaults.test_misuse()
  refuses("bad base", http.client, { base = "example.org" })
  refuses("bad base", http.client, { base = "http://example.org/?a=1" })
  refuses("bad auth", http.client, { auth = "Bearer a" })
  refuses("bad cookies", http.client, { cookies = {} })
  refuses("bad max_body", http.client, { max_body = "much" })
  refuses("only one of", http.client, { auth = print, headers = { Authorization = "a" } })
  refuses("with ':'", http.client().get, "path")
  refuses("bad URL", http.client().get, http.client(), "path")
  local api = http.client { auth = function() return "Bearer a\r\nb: c" end }
  refuses("bad result of auth", api.get, api, "http://127.0.0.1:1/")
end

TestLogins = {}

---A client whose logins give "Bearer login-1" and so on, and the count of those. `before` runs in each.
local function logging_in(site, before)
  local logins = { count = 0 }
  local function auth()
    logins.count = logins.count + 1
    weir.yield()
    if before then before(logins.count) end
    return "Bearer login-" .. logins.count
  end
  return http.client { base = site, auth = auth, headers = { ["x-key"] = "k" }, query = { key = "k" } }, logins
end

local function results_at_once(count, fn, ...)
  local tasks, results = {}, {}
  for i = 1, count do
    tasks[i] = weir.spawn(fn, ...)
  end
  for i, task in ipairs(tasks) do
    results[i] = select(2, task:result())
  end
  return results
end

function TestLogins.test_all_tasks_share_one_and_one_more_after_a_401()
  local api, logins = logging_in(serve())
  for _, step in ipairs { { 1, 1 }, { 2, 2 }, { 2, 2 } } do
    for _, response in ipairs(results_at_once(20, api.post, api, "guarded?token=login-" .. step[1], { body = "text" })) do
      lu.assertEquals(response:json().body, "text")
    end
    lu.assertEquals(logins.count, step[2])
  end
  local err = raises("http", api.get, api, "guarded?token=other")
  lu.assertEquals({ err.status, logins.count }, { 401, 3 })
  lu.assertEquals({ err.response.body, err.message:match "401.*" }, { "not login-3", "401: not ***" })
end

function TestLogins.test_a_401_after_a_redirect_does_not_repeat_the_request_before_it()
  local site = serve()
  local api = logging_in(site)
  lu.assertEquals(api:post("mirror", { query = { code = 303, location = "/guarded?token=login-2" } }).status, 200)
  lu.assertEquals(http.get(site .. "/counts"):json().mirrored, 1)
end

function TestLogins.test_waiting_tasks_share_a_failure_and_later_ones_try_again()
  local api, logins = logging_in(serve(), function(count) return count == 1 and error("no", 0) end)
  lu.assertEquals(results_at_once(3, api.get, api, "echo"), { "no", "no", "no" })
  lu.assertEquals({ api:get("echo").status, logins.count }, { 200, 2 })
end

function TestLogins.test_the_next_task_takes_over_from_one_that_is_cancelled()
  local api, logins = logging_in(serve(), function(count)
    if count == 1 then weir.current():cancel() end
    weir.yield()
  end)
  local results = results_at_once(3, api.get, api, "echo")
  lu.assertEquals({ results[1].kind, results[2].status, results[3].status, logins.count }, { "cancelled", 200, 200, 2 })
end

function TestLogins.test_auth_may_use_its_client_and_a_request_may_have_its_own_header()
  local api, inner
  api = logging_in(serve(), function() inner = api:get("echo"):json().headers end)
  lu.assertEquals(api:get("echo", { headers = { Authorization = "own" } }):json().headers.authorization, "own")
  lu.assertNil(inner)
  lu.assertEquals(api:get("echo"):json().headers.authorization, "Bearer login-1")
  lu.assertEquals({ inner["x-key"], inner.authorization }, { "k" })
end

function TestLogins.test_another_origin_gets_no_credentials_and_causes_no_login()
  local site, other = serve(), serve()
  local api, logins = logging_in(site)
  for _, response in ipairs {
    api:get("status", redirect(other .. "/echo")),
    api:get(other .. "/echo"),
    api:get("status", redirect(other .. "/status?code=302&to=" .. site .. "/echo")),
  } do
    local echo = response:json()
    lu.assertEquals({ echo.path, echo.headers.authorization, echo.headers["x-key"] }, { "/echo" })
  end
  raises("http", api.get, api, "status", redirect(other .. "/guarded?token=none"))
  lu.assertEquals(logins.count, 1)
end

TestCookies = {}

local function setting(cookie, location)
  return { query = { ["set-cookie"] = cookie, code = location and 302, location = location } }
end

local function sent(response) return response:json().headers.cookie end

function TestCookies.test_they_last_through_the_redirects_of_one_request()
  local site, other = serve(), serve()
  local options = setting("a=1", "/echo")
  lu.assertEquals(sent(http.get(site .. "/mirror", options)), "a=1")
  options.headers = { cookie = "own=2" }
  lu.assertEquals(sent(http.get(site .. "/mirror", options)), "a=1; own=2")
  lu.assertNil(sent(http.get(site .. "/echo")))
  lu.assertNil(sent(http.get(site .. "/mirror", setting("a=1", other .. "/echo"))))
  local api = http.client { base = site }
  api:get("mirror", setting "a=1")
  lu.assertNil(sent(api:get "echo"))
end

function TestCookies.test_a_request_that_fails_to_start_leaves_no_jar_to_later_ones()
  local site = serve()
  raises("io", http.put, site, { body = { file = "/absent" } })
  http.get(site .. "/mirror?set-cookie=a%3D1", { redirects = 0 })
  lu.assertNil(sent(http.get(site .. "/echo", { redirects = 0 })))
end

function TestCookies.test_a_client_keeps_them_for_their_origin_and_path_until_they_expire()
  local site, other = serve(), serve()
  local api = http.client { cookies = true }
  api:get(site .. "/mirror", setting "a=1")
  api:get(site .. "/mirror", setting "b=2; Path=/elsewhere")
  lu.assertEquals({ sent(api:get(site .. "/echo")), sent(api:get(other .. "/echo")) }, { "a=1" })
  lu.assertNil(sent(api:get(site .. "/status", redirect(other .. "/echo"))))
  lu.assertNil(sent(http.client({ cookies = true }):get(site .. "/echo")))
  api:get(site .. "/mirror", setting "a=; Max-Age=0")
  lu.assertNil(sent(api:get(site .. "/echo")))
end

function TestCookies.test_a_message_does_not_show_one_that_the_server_quotes()
  local api = http.client { base = serve(), cookies = true }
  api:get("mirror", setting "sid=a.b%c+d")
  local err = raises("http", api.post, api, "mirror?code=403", { body = "a.b%c+d has expired" })
  lu.assertEquals(err.message:match "403.*", "403: *** has expired")
end

suite.run()

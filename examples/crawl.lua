-- Crawls the sites of the URLs that it is given, and prints each page's status. For each host it has at most two
-- requests open and starts ten a second, and it keeps out of what robots.txt disallows for all.
--   weir examples/crawl.lua http://127.0.0.1:8000/
local weir = require "weir"
local http = weir.http

if #arg == 0 then
  io.stderr:write "usage: weir crawl.lua URL...\n"
  os.exit(2)
end

local q = weir.queue { limit = 16, key_limit = 2, key_rate = "10/s", retry = 2, timeout = "30s" }
local disallowed, seen = {}, {} -- path prefixes by site; URLs

---@param page weir.Url
---@return string
local function site_of(page) return ("%s://%s:%d"):format(page.scheme, page.host, page.port) end

local fetch

---@param page weir.Url?
local function visit(page)
  if not page or seen[page.href] or not disallowed[site_of(page)] then return end
  for _, prefix in ipairs(disallowed[site_of(page)]) do
    if page.path:sub(1, #prefix) == prefix then return end
  end
  seen[page.href] = true
  q:push({ fetch, key = site_of(page), name = page.href }, page.href)
end

---@param href string
function fetch(href)
  -- A redirect is a link like any other, so that it too keeps to the sites and their limits.
  local ok, result = pcall(http.get, href, { redirects = 0, max_body = "8M" }) ---@type boolean, any
  if not ok and (type(result) ~= "table" or result.kind ~= "http" or result.retryable) then error(result, 0) end
  local response = ok and result or result.response
  print(response.status, href)
  if response.headers.location then visit(http.url(response.headers.location, href)) end
  if not (ok and (response.headers["content-type"] or ""):find "^text/html") then return end
  for _, link in response.body:gmatch "<[aA]%s[^>]-[hH][rR][eE][fF]=([\"'])(.-)%1" do
    visit(http.url((link:gsub("&amp;", "&")), href))
  end
end

---@param site string
---@return string[]
local function read_robots(site)
  local response, prefixes, for_all = http.get(site .. "/robots.txt", { check = false }), {}, false
  for field, value in (response.status == 200 and response.body or ""):gmatch "([%a-]+):[ \t]*([^%s#]*)" do
    if field:lower() == "user-agent" then for_all = value == "*" end
    if field:lower() == "disallow" and for_all and value ~= "" then table.insert(prefixes, value) end
  end
  return prefixes
end

local starts = {}
for i, text in ipairs(arg) do
  starts[i] = http.url(text) or error(text .. " is no http or https URL", 0)
  local site = site_of(starts[i])
  disallowed[site] = disallowed[site] or q:push({ read_robots, key = site }, site):await()
end
for _, page in ipairs(starts) do
  visit(page)
end
q:wait()

-- Masking only replaces parts of a text, gives the same in pieces of any size, and hides a secret whatever is before it.
local host = require "fuzz.host"

local DECLARED, PLANTED = 'd/"e" c', "\1planted\1"
local CARRIERS = { "\nftp://ada:%s@host", "\nhttp://host/?%s", "\npassword=%s", "\nAuthorization: Bearer %s" }

for _, text in ipairs { DECLARED, "d/", "d/d/d", "%41\\n" } do
  host.add_secret(text)
end

local function check_parts(input, masked)
  local from = 1
  for part in masked:gmatch "[^*]+" do
    from = assert(input:find(part, from, true), "a part is not the input's") + #part
  end
end

local function check(input)
  local masked = host.mask(input, 4096)
  check_parts(input, masked)
  assert(host.mask(input, 1 + #input % 5) == masked, "the size of the pieces matters")
  assert(not masked:find(DECLARED, 1, true), "a declared secret is shown")
  if input:find("\1", 1, true) then return end
  for _, carrier in ipairs(CARRIERS) do
    assert(not host.mask(input .. carrier:format(PLANTED), 4096):find("\1", 1, true), carrier)
  end
end

local function seeds()
  return {
    "GET https://ada:p/w@[::1]:80/a@b?q=a b&c=d#e: status 404",
    "'tool --no-password --token x -H \"X-Api-Key: y\" Cookie=a; b' exited",
    '{"auth": {"a": [1]}, "secret":12, \\"apiKey\\":\\"x\\", ["db_pass"] = \'y\', token => ***}',
    "--password=a b",
    "sasl.jaas.config: a,\npassword_file: b",
    DECLARED .. ' d%2F%22e%22%20c d\\/\\"e\\" c',
  }
end

return { check = check, seeds = seeds, max_lines = 0 }

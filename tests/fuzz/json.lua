-- Any bytes decode, or are refused at a place inside them. What decodes is the same once encoded, with or without an
-- indent, and a number has the value that Lua gives it.
local json = require "weir.driver.json"

local function check_refusal(input, cause, line, column)
  assert(not input:find "^%-?[1-9]%d?%d?%.%d+$", "a number is refused")
  assert(cause:find "^[ -~]+$", "the cause is no plain text")
  local lines = {}
  for text in input:gmatch "[^\n]*" do
    lines[#lines + 1] = text
  end
  assert(column >= 1 and column <= #lines[line] + 1, "the place is outside the text")
end

local function check(input)
  local value, cause, line, column = json.decode(input)
  if value == nil then return check_refusal(input, cause, line, column) end
  assert(utf8.len(input), "it is not UTF-8")
  assert(type(value) ~= "number" or value == tonumber(input), "the number is another")
  local text = json.encode(value)
  assert(json.encode((json.decode(text))) == text, "it comes back changed")
  assert(json.encode((json.decode(json.encode(value, { indent = 1 })))) == text, "an indent changes it")
end

local function seeds()
  return {
    '{"a": [true, false, null, {}, []],\r\n\t"a\\u0000": "é€😀 \\"\\\\\\/\\b\\f\\n\\r\\t", "a": 0}',
    '"\\ud83d\\ude00 \\ud83d \\ude00 \\ud83d\\u0041"',
    '"' .. ("\\n"):rep(520) .. '"',
    "-9223372036854775808",
    "12345.6789012345",
    "-1.7976931348623157E+308",
    "[" .. ("1,"):rep(70) .. "{" .. ('"k":2,'):rep(70) .. '"":3}]',
    ("["):rep(2049),
  }
end

return { check = check, seeds = seeds, max_lines = 0 }

local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local json = weir.json

local HEX, BYTES = {}, {}
for code = 0, 255 do
  local byte, digits = string.char(code), ("%02x"):format(code)
  HEX[byte], BYTES[digits] = digits, byte
end

---Text that is equal for equal values alone, as json_oracle.py writes it.
local function describe(value)
  if type(value) == "string" then return "s" .. value:gsub(".", HEX) end
  if math.type(value) == "float" then return "f" .. (">d"):pack(value):gsub(".", HEX) end
  if type(value) ~= "table" then return tostring(value) end
  local entries, is_array = {}, getmetatable(value)
  for key, item in pairs(value) do
    entries[is_array and key or #entries + 1] = (is_array and "" or describe(key) .. ":") .. describe(item)
  end
  if is_array then return "[" .. table.concat(entries, ",") .. "]" end
  table.sort(entries)
  return "{" .. table.concat(entries, ",") .. "}"
end

TestJson = {}

function TestJson.test_random_and_damaged_texts_agree_with_python()
  local count, refused = 0, 0
  for hex, expected in weir.capture({ "python3", "tests/cli/json_oracle.py", 1, 5000 }):gmatch "(%x*) (%S+)\n" do
    local text = hex:gsub("..", BYTES)
    local ok, result = pcall(json.decode, text)
    if not ok then lu.assertEquals(result.kind, "parse", text) end
    lu.assertEquals(ok and describe(result) or "refused", expected, text)
    count, refused = count + 1, refused + (ok and 0 or 1)
  end
  lu.assertEquals(count, 5000)
  lu.assertTrue(refused > 1000 and refused < 4000, refused)
end

function TestJson.test_decoding_counts_against_the_memory_cap()
  local source = [=[
    local ok, err = weir.spawn(weir.json.decode, "[" .. ("[[]],"):rep(400000) .. "1]"):result()
    print(ok, err.kind, #weir.json.decode("[" .. ("1,"):rep(100000) .. "1]"))]=]
  command.expect(command.script(source, "--memory", "8M"), 0, "false\tmemory\t100001\n")
end

suite.run()

-- Builds weir itself. A second run does only what an edit, or another --cflags, has put out of date.
--   cd weir && weir -j 4 examples/build.lua --out /tmp/weir-build && /tmp/weir-build/weir --version
local weir = require "weir"
local fs = weir.fs

-- The libraries of each driver, as pkg-config names them.
local DRIVERS = {
  codec = "zlib",
  csv = "",
  fs = "zlib",
  http = "libcurl zlib",
  httpd = "libmicrohttpd",
  inflate = "zlib",
  json = "",
  kafka = "rdkafka",
  postgres = "libpq libssl",
  process = "",
  redis = "hiredis msgpack openssl",
  sodium = "libsodium",
  sqlite = "sqlite3 libsodium",
  stamp = "libsodium",
  threads = "",
}
local EXTRAS = { csv = "-lcsv", sqlite = "bindings/modules/codec/read.c bindings/modules/codec/write.c" }
local HEADERS = { "engine/*.h", "bindings/**/*.h" }

---Joins lists into one. A string among them is split into words.
---@param ... string|string[]
---@return string[]
local function words(...)
  local all = {}
  for _, part in ipairs { ... } do
    for word in (type(part) == "string" and part or ""):gmatch "%S+" do
      table.insert(all, word)
    end
    if type(part) == "table" then table.move(part, 1, #part, #all + 1, all) end
  end
  return all
end

---A node that runs a command. The command is its `params`, so it runs again when any word of that changes.
---@param output string
---@param inputs string[]
---@param command string[]
---@param help? string
---@return weir.GraphNodeTable
local function rule(output, inputs, command, help)
  local function run()
    weir.run(command)
    print("made " .. output)
  end
  return { run, inputs = inputs, outputs = { output }, params = command, help = help }
end

---What bindings/tools/bundle.c takes: the name of each module, and then its file.
---@param scripts string[]
---@return string[]
local function modules_of(scripts)
  local list = {}
  for _, path in ipairs(scripts) do
    local name = path:gsub("^scripts/", ""):gsub("/", ".")
    local is_for_redis = name:find "^weir%.jobs%.redis%.server%."
    if is_for_redis or name:find "^weir%.jobs%.rules%." or name:find "^weir%.jobs%.redis%.names%." then
      list = words(list, { name, path }) -- Redis runs these, so it needs their text
    end
    if not is_for_redis then list = words(list, { (name:gsub("%.lua$", "")), path }) end
  end
  return list
end

---@param params { out: string, cc: string, cflags: string }
---@return table<string, weir.GraphNode>
local function nodes_of(params)
  local out, nodes = params.out, {}
  local version = fs.read("CMakeLists.txt"):match "project%(weir VERSION (%S+)"
  local cc =
    words(params.cc, params.cflags, "-std=c11 -D_GNU_SOURCE -pthread -fvisibility=hidden -I. -Ibindings/include")
  cc = words(cc, weir.capture "pkg-config --cflags lua5.4 libuv")
  local libraries = weir.capture "pkg-config --libs lua5.4 libuv"

  local tool = "bindings/tools/bundle.c"
  nodes.bundle = rule(out .. "/bundle", words(tool, HEADERS), words(cc, { "-o", out .. "/bundle", tool }, libraries))
  local page = "scripts/weir/dashboard/page/*"
  local scripts =
    words(fs.glob "scripts/weir/**/*.lua", fs.glob(page .. ".html"), fs.glob(page .. ".css"), fs.glob(page .. ".js"))
  local chunks = out .. "/chunks.c"
  nodes.chunks =
    rule(chunks, words({ out .. "/bundle" }, scripts), words({ out .. "/bundle", chunks }, modules_of(scripts)))

  local objects, defines = {}, { ('-DWEIR_VERSION="%s"'):format(version), '-DWEIR_INSTALLED_DRIVERS="drivers"' }
  for _, source in ipairs(words(fs.glob "engine/*.c", fs.glob "bindings/*/*.c", { chunks })) do
    local name = (source == chunks and "chunks.c" or source):gsub("%.c$", ".o")
    local object = out .. "/objects/" .. name
    if source ~= tool then
      nodes[name] = rule(object, words({ source }, HEADERS), words(cc, defines, { "-c", "-o", object, source }))
      table.insert(objects, object)
    end
  end
  local link = words(cc, { "-rdynamic", "-o", out .. "/weir" }, objects, libraries, "-lm")
  nodes.weir = rule(out .. "/weir", objects, link, "The program")

  for name, packages in pairs(DRIVERS) do
    local output = ("%s/drivers/weir_%s.so"):format(out, name)
    local sources = words(fs.glob("bindings/modules/" .. name .. "/*.c"), fs.glob "bindings/modules/common/*.c")
    local flags = packages ~= "" and weir.capture(words("pkg-config --cflags --libs", packages)) or ""
    local command = words(cc, { "-shared", "-fPIC", "-o", output }, sources, EXTRAS[name] or "", flags)
    local inputs = words(sources, "bindings/modules/codec/*.c", HEADERS)
    nodes[name] = rule(output, inputs, command, ("The %s driver"):format(name))
  end
  return nodes
end

weir.main(nodes_of, {
  description = "Builds weir. Run it in the top directory of weir's sources.",
  params = {
    out = { default = "build/example", help = "Where the program and its drivers go" },
    cc = { default = "cc", help = "The C compiler" },
    cflags = { default = "-O2", help = "Its options" },
  },
})

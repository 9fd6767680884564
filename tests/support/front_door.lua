-- The modules that must use only what a third party's could, and the files that they are made of.
local front_door = {}

front_door.MODULES = { "base64", "csv", "etcd", "fs", "hash", "http", "json", "kafka", "process", "sql" }

-- Helpers that those share with each other, or with the rest of weir. The same rule holds for them.
local HELPERS = { "common", "text", "flow.feeder", "sync.waitlist" }

front_door.DRIVERS = { "csv", "fs", "http", "inflate", "json", "kafka", "postgres", "process", "sodium", "sqlite" }

---Whether a module of this name is one of them, a part of one, or a helper.
function front_door.owns(name)
  for _, list in ipairs { front_door.MODULES, HELPERS } do
    for _, owned in ipairs(list) do
      if (name .. "."):find("weir." .. owned .. ".", 1, true) == 1 then return true end
    end
  end
  return false
end

---Installs a copy of them all in `directory`, as a package called `third`. It has only the `require` of any script.
function front_door.install_copy(directory, build)
  local weir = require "weir"
  for _, path in ipairs(weir.fs.glob "scripts/weir/**/*.lua") do
    local part = path:match "^scripts/weir/(.*)%.lua$"
    if front_door.owns("weir." .. part:gsub("/", ".")) then
      local copy = ("%s/third/%s.lua"):format(directory, part)
      local source = weir.fs.read(path):gsub('require([ (])"weir(%.[%w_.]+)"', function(opening, rest)
        if rest:find "^%.driver%." then return ('require%s"third%s"'):format(opening, rest) end
        if front_door.owns("weir" .. rest) then
          return ('require("weir.support").require%s"third%s"'):format(opening, rest)
        end
      end)
      weir.fs.mkdir(copy:match ".*/")
      weir.fs.write(copy, source)
    end
  end
  for _, driver in ipairs(front_door.DRIVERS) do
    local library = ("%s/drivers/weir_%s.so"):format(build, driver)
    package.preload["third.driver." .. driver] = assert(package.loadlib(library, "luaopen_weir_driver_" .. driver))
  end
  package.path = directory .. "/?.lua;" .. package.path
end

return front_door

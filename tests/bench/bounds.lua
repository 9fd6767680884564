-- Figures that have no peer: weir bounds.lua NAME N. Each prints one line, or nothing if its time is the figure.
local weir = require "weir"

local n = math.tointeger(arg[2])

local function noop() end

local function spin()
  while true do
    noop()
  end
end

local function overrun(fn)
  local began = weir.now()
  pcall(weir.timeout, 0.1, fn)
  print(("stopped %.0f ms after its timeout"):format((weir.now() - began - 0.1) * 1e3))
end

local function graph(needs_of)
  local nodes = {}
  for i = 1, n do
    nodes["n" .. i] = { noop, needs = needs_of(i) }
  end
  weir.queue({ limit = 64 }):graph(nodes)
end

local function stream(pause)
  local read = 0
  local function source()
    read = read + 1
    return read <= n and read or nil
  end
  for _ in weir.queue({ limit = 64 }):stream(source, noop) do
    pause()
  end
end

local run = {}

function run.spin() overrun(spin) end

function run.spin_in_pcall()
  overrun(function()
    while true do
      pcall(spin)
    end
  end)
end

function run.hog()
  local neighbour = weir.push(function()
    for _ = 1, 100 do
      weir.sleep "10ms"
      noop(("x"):rep(1 << 20))
    end
  end)
  local _, err = weir
    .push(function()
      local kept = {}
      while true do
        kept = { kept, {}, tostring(kept) }
      end
    end)
    :result()
  neighbour:await()
  print("failed with kind " .. err.kind)
end

function run.failures()
  local q = weir.queue { limit = 64, key_limit = 1 }
  for i = 1, n do
    q:push { function() error "boom" end, key = i }
  end
  print(select(2, pcall(q.wait, q)).count .. " reported")
end

function run.rate()
  local q, first, last = weir.queue { rate = n }, nil, nil
  local function note()
    last = weir.now()
    first = first or last
  end
  for _ = 0, 3 * n do
    q:push(note)
  end
  q:wait()
  print(("%+.2f%% off"):format((3 / (last - first) - 1) * 100))
end

function run.idle() weir.sleep(n) end

function run.stream() stream(noop) end

function run.slow_stream() stream(weir.yield) end

function run.keys()
  local q <close> = weir.queue { limit = 64, key_limit = 1, capacity = math.huge }
  for i = 1, n do
    q:push { noop, key = i, priority = i * 7919 % n }
  end
end

function run.graph_layers()
  graph(function(i) return i > 101 and { "n" .. i - 100, "n" .. i - 101 } or nil end)
end

function run.graph_line()
  graph(function(i) return i > 1 and { "n" .. i - 1 } or nil end)
end

function run.graph_join()
  local others = {}
  for i = 1, n - 1 do
    others[i] = "n" .. i
  end
  graph(function(i) return i == n and others or nil end)
end

function run.threads()
  local function seconds_on(size)
    local pool <close>, began = weir.threads("busy", { size = size }), weir.now()
    weir.queue({ limit = 4 }):map({ n, n, n, n }, function(count) return pool:call("sum", count) end)
    return weir.now() - began
  end
  print(("%.2f times as fast on two"):format(seconds_on(1) / seconds_on(2)))
end

function run.download()
  weir.http.get(arg[3] .. "/bytes?size=" .. n, { save = arg[4] })
  print(weir.fs.stat(arg[4]).size .. " bytes")
end

function run.upload() print(weir.http.put(arg[3] .. "/echo", { body = { file = arg[4] } }):json().size .. " bytes") end

run[arg[1]]()

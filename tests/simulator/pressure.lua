-- The actions of a random program that run into the memory cap.
local weir = require "weir"

local random = math.random

local _, CAP = weir.memory()
assert(CAP <= 16 << 20, "the simulator needs a small --memory")

local PIECE = CAP // 256

local pressure = {}

local function add_piece(holder) holder.ballast = { holder.ballast, ("x"):rep(PIECE) } end

local function add_small_piece(holder) holder.ballast = { holder.ballast } end

local function fill(holder)
  repeat
  until not pcall(add_piece, holder)
  repeat
  until not pcall(add_small_piece, holder)
end

---A task that grows until it fails, with waits in between. No other may fail for it.
local function start_hog()
  local pieces_at_once = random(20, 100)
  weir.spawn(function()
    local holder = { ballast = false }
    for count = 1, math.huge do
      add_piece(holder)
      if count % pieces_at_once == 0 then weir.yield() end
    end
  end)
end

---Takes the steps with only a few bytes to spare, so that any allocation in them may fail.
local function exhaust_for_this_task(model, steps)
  model.is_out_of_memory = true
  local holder = { ballast = false, spare = ("x"):rep(random(0, 3000)) }
  fill(holder)
  holder.spare = false
  steps()
  holder.ballast = false
end

---Leaves memory full with no task to blame, so that every task may be refused until main frees it.
local function exhaust_for_all(model)
  model.is_out_of_memory = true
  local function leak()
    if not model.is_pressure_over then add_piece(model) end
  end
  for _ = 1, 40 do
    weir.spawn(leak)
  end
  fill(model)
end

---@param steps function takes a few more random steps
function pressure.act(model, steps)
  if model.is_pressure_over then return end
  local choice = random(8)
  if choice <= 2 then
    start_hog()
  elseif choice <= 4 then
    exhaust_for_this_task(model, steps)
  elseif choice == 5 then
    exhaust_for_all(model)
  end
end

---Main calls this whenever it wakes, before it allocates.
---@param for_good boolean
function pressure.release(model, for_good)
  model.ballast, model.is_pressure_over = false, for_good
end

return pressure

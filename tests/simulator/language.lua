-- The actions of a random program that use coroutines, finalizers and `<close>`. Each gets the model, and a function
-- that takes a few more random steps.
local weir = require "weir"

local random = math.random

local function pick(list) return list[random(math.max(#list, 1))] end

local function closer(fn) return setmetatable({}, { __close = fn }) end

local function rethrow(ok, err)
  if not ok then error(err, 0) end
end

---Chosen beforehand, since a finalizer that drew random numbers would change the program.
local function choose_finalizer(model)
  local task, queue = pick(model.records).task, pick(model.queues).handle
  local ended = coroutine.create(type)
  coroutine.resume(ended, 1)
  return pick {
    function() return task and task:cancel() end,
    function() queue:limit(queue:limit()) end,
    function() weir.spawn(weir.yield) end,
    function() weir.defer(weir.yield) end,
    function() coroutine.wrap(weir.dump)() end,
    function() coroutine.resume(ended) end,
    function() model:expect(not pcall(weir.sleep, 1), "a finalizer has waited") end,
  }
end

return {
  -- A generator that waits between its yields. It is run to its end and beyond, or closed or dropped halfway.
  function(model, steps)
    local generator = coroutine.create(function()
      local _ <close> = closer(function() pcall(weir.yield) end)
      for turn = 1, 2 do
        steps()
        coroutine.yield(turn)
      end
    end)
    model.generator = generator
    local _ <close> = random(2) == 1 and closer(function() coroutine.close(generator) end) or nil
    for turn = 1, random(4) do
      local ok, value = coroutine.resume(generator)
      if turn < 4 then rethrow(ok, value) end
      model:expect(ok == (turn < 4) and (turn > 2 or value == turn), "a coroutine gives the wrong value")
    end
  end,

  -- Another task's coroutine, or this one's own, cannot be entered while it runs or waits, nor once it is dead.
  function(model)
    local other = model.generator
    if not other or coroutine.status(other) == "suspended" then return end
    model:expect(not coroutine.resume(other), "a coroutine is resumed that is not suspended")
    if coroutine.status(other) ~= "dead" then
      model:expect(not pcall(coroutine.close, other), "a busy coroutine is closed")
    end
  end,

  -- A closer that takes steps of its own, also while an error unwinds.
  function(_, steps)
    local _ <close> = closer(function() steps() end)
    steps()
  end,

  -- A finalizer that calls weir, at once or in the middle of some later call.
  function(model, steps)
    local finalize = choose_finalizer(model)
    setmetatable({}, {
      __gc = function()
        if not model.is_over then finalize() end
      end,
    })
    if random(4) == 1 then collectgarbage "step" end
    steps()
  end,
}

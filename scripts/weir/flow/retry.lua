-- Decides whether a failed attempt is made again, and after how long.
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local support = require "weir.support"

local retry = {}

---@class weir.RetryPolicy
---@field retries number
---@field delay number seconds
---@field factor number
---@field max_delay number seconds
---@field jitter number
---@field when? fun(err: any, attempt: integer): any

local OPTIONS = { "retries", "delay", "factor", "max_delay", "jitter", "when" }

---@param value any
---@param default any
---@return any
local function given_or(value, default)
  if value == nil then return default end
  return value
end

---@param value any
---@param least number
---@param most number
---@return boolean
local function is_between(value, least, most) return type(value) == "number" and value >= least and value <= most end

---Checks a `retry` table, and returns a copy with the defaults filled in.
---@param options table
---@return weir.RetryPolicy
function retry.policy(options)
  support.options(options, OPTIONS)
  local delay = support.duration(given_or(options.delay, 0.1), "retry.delay")
  local policy = {
    retries = core.count(options.retries, "retry.retries", 0),
    delay = delay,
    factor = given_or(options.factor, 2),
    max_delay = support.duration(given_or(options.max_delay, math.max(30, delay)), "retry.max_delay"),
    jitter = given_or(options.jitter, 0.5),
    when = options.when,
  }
  if not is_between(policy.factor, 1, math.huge) then
    support.bad(policy.factor, "retry.factor", "a number from 1 on")
  end
  if not is_between(policy.jitter, 0, 1) then support.bad(policy.jitter, "retry.jitter", "a number from 0 to 1") end
  if policy.when ~= nil and not support.is_callable(policy.when) then
    support.bad(policy.when, "retry.when", "a function")
  end
  return policy
end

local DEFAULTS = retry.policy { retries = 0 }

local FINAL_KINDS = { cancelled = true, deadline = true }

local QUIET_PAUSE = 60

local stderr = io.stderr

---Says why nothing will happen for a long time.
---@param err any
---@param seconds number
---@param queue? string the name of the one that is held; without one, only the task waits
---@param key? any
function retry.announce(err, seconds, queue, key)
  local present, format = require "weir.common.present", require "weir.observe.format"
  local held = queue and ("queue '%s'"):format(queue) or "a retry"
  if key ~= nil then held = ("key %s of %s"):format(support.mask(tostring(key), 80), held) end
  local time = seconds == math.huge and "good" or format.duration(seconds)
  stderr:write(present.lines(("weir: %s is held back for %s by: %s\n"):format(held, time, core.error_text(err))))
end

---Seconds until the next attempt, or nil if there is to be none.
---@async
---@param policy number|weir.RetryPolicy
---@param err any
---@param attempt integer the one that has failed, from 1
---@param is_queued? boolean the hold on its queue has been announced
---@param first_claim? integer see core.next_claim
---@return number?
---@return boolean? is_asked_for by the error
function retry.pause(policy, err, attempt, is_queued, first_claim)
  if attempt > (type(policy) == "number" and policy or policy.retries) then return nil end
  if type(policy) == "number" then policy = DEFAULTS end
  local fields = type(err) == "table" and err or DEFAULTS --[[@as table]]
  if fields.retryable == false or FINAL_KINDS[fields.kind] then return nil end
  if policy.when and not policy.when(err, attempt) then return nil end
  if first_claim and hooks.rewind then hooks.rewind(first_claim, err) end
  if type(fields.retry_after) == "number" then
    if is_queued == false and fields.retry_after > QUIET_PAUSE then retry.announce(err, fields.retry_after) end
    return fields.retry_after > 0 and fields.retry_after or 0, true
  end
  if policy.delay == 0 then return 0 end
  local longest = math.min(policy.delay * policy.factor ^ (attempt - 1), policy.max_delay)
  return longest * (1 - policy.jitter * core.random())
end

return retry

-- Whether a node with outputs is up to date, and running one that is not.
local View = require "weir.make.view"
local codec = require "weir.driver.codec"
local compare = require "weir.make.compare"
local core = require "weir.core"
local fingerprint = require("weir.code.fingerprint").of
local fs_driver = require "weir.driver.fs"
local nodes = require "weir.make.nodes"
local paths = require "weir.make.paths"
local support = require "weir.support"
local system = require "weir.fs.system"
local weir = require "weir"

local concat = table.concat

---@class weir.Freshness
---@field state? weir.NodeState nil if no node has outputs
---@field private rules weir.InputRules
---@field private is_forced? boolean
---@field private digests weir.Digests
---@field private shapes table for the fingerprints of code
local Freshness = {}
Freshness.__index = Freshness

local NO_PARAMS, NO_ARGUMENTS = codec.fingerprint("params", nil), codec.fingerprint "argument"

---@async
---@param outputs weir.OutputIndex
---@param state? weir.NodeState
---@param is_forced? boolean
---@return weir.Freshness
function Freshness.new(outputs, state, is_forced)
  local own_files, normal = {}, {}
  for _, ending in ipairs { "", "-wal", "-shm", "-lock" } do
    if state then own_files[paths.normal(state.path .. ending)] = true end
  end
  local rules = {
    ---@async
    is_declared = function(path) return outputs:has(paths.normal(path)) end,
    ---@async
    is_left_out = function(path, node)
      normal[path] = normal[path] or paths.normal(path)
      return own_files[normal[path]] or outputs:is_made_by(normal[path], node)
    end,
  }
  return setmetatable({ state = state, rules = rules, is_forced = is_forced, digests = {}, shapes = {} }, Freshness)
end

---@param node weir.FileNode
---@param encode fun(noun: string, ...): string
---@param noun string
---@return string
local function encode_for(node, encode, noun, ...)
  local ok, bytes = pcall(encode, noun, ...)
  if ok then return bytes end
  error(type(bytes) == "string" and ("%s, in node '%s'"):format(bytes, node.name) or bytes, 0)
end

---Gives the node its `code` and `params`. Call it before any node runs, since one may change what another has captured.
---@param node weir.FileNode
function Freshness:take_fingerprints(node)
  local job = node.job --[[@as table]]
  if job.version ~= nil then
    node.code = codec.fingerprint("version", job.version)
  else
    local hash, variant_of = fingerprint(node.steps, self.shapes)
    node.code = ("<i8"):pack(variant_of and variant_of(node.steps) or hash)
  end
  node.params = job.params == nil and NO_PARAMS or encode_for(node, codec.fingerprint, "params", job.params)
end

---@param node weir.FileNode
---@param arguments any[]
---@return string
local function fingerprint_of(node, arguments)
  if not node.needs[1] then return NO_ARGUMENTS end
  return encode_for(node, codec.fingerprint, "argument", table.unpack(arguments, 1, #node.needs))
end

---Why the node must run whatever its needs give, if it must.
---@param node weir.FileNode
---@param record? weir.NodeRecord
---@return string?
function Freshness:own_reason(node, record)
  if self.is_forced then return "it is forced" end
  if not record then return "no success of it is on record" end
  if record.code ~= node.code then
    return ("its %s has changed"):format(nodes.field(node, "version") and "version" or "code")
  end
  return record.params ~= node.params and "its params have changed" or nil
end

---@param files? weir.Files
---@param joined_paths string
---@param stamps string
---@return boolean
local function are_untouched(files, joined_paths, stamps)
  return files ~= nil and concat(files.stamps) == stamps and concat(files.paths, "\0") == joined_paths
end

---Whether the node is up to date by stamps alone. If not, it may still be by contents.
---@async
---@param node weir.FileNode
---@param record? weir.NodeRecord
---@param arguments any[]
---@param view weir.View
---@return boolean
function Freshness:is_untouched(node, record, arguments, view)
  return record ~= nil
    and not self:own_reason(node, record)
    and record.arguments == fingerprint_of(node, arguments)
    and are_untouched(view:list(node, self.rules), record.inputs, record.input_stamps)
    and are_untouched(view:list(node), record.outputs, record.output_stamps)
end

---Why the node must run. It also gives the files as they are now, as far as it has looked at them.
---@async
---@param node weir.FileNode
---@param record? weir.NodeRecord
---@param arguments any[]
---@param view weir.View
---@return string? reason
---@return weir.Files? inputs
---@return weir.Files? outputs
function Freshness:find_reason(node, record, arguments, view)
  local reason = self:own_reason(node, record)
  if reason or not record then return reason end
  if record.arguments ~= fingerprint_of(node, arguments) then return "the result of a need has changed" end
  local inputs, missing_input = view:list(node, self.rules)
  if not inputs then return ("its input '%s' is missing"):format(missing_input) end
  local old_inputs = compare.split(record.inputs, record.input_stamps, record.input_digests)
  reason = compare.contents("input", old_inputs, inputs, self.digests)
  if reason then return reason, inputs end
  local outputs, missing_output = view:list(node)
  if not outputs then return ("its output '%s' is missing"):format(missing_output), inputs end
  local old_outputs = compare.split(record.outputs, record.output_stamps, record.output_digests)
  return compare.contents("output", old_outputs, outputs, self.digests), inputs, outputs
end

---@async
---@param path string
---@param message string
local function raise_missing(path, message)
  system.unless_missing("examine", path, fs_driver.stat(path))
  support.raise("io", message, { code = "ENOENT", path = path, retryable = false })
end

---Raises if one is missing.
---@async
---@param node weir.FileNode
---@param view weir.View
---@return weir.Files
function Freshness:list_inputs(node, view)
  local inputs, missing = view:list(node, self.rules)
  if missing then raise_missing(missing, ("the input '%s' is missing, and no node makes it"):format(missing)) end
  return inputs --[[@as weir.Files]]
end

---@async
---@param node weir.FileNode
---@return weir.Files
local function list_new_outputs(node)
  -- A file that the node has left open would change once more when it is closed.
  local name, code, message = core.flush_all()
  if name then system.must("write", name, nil, code, message) end
  local outputs, missing = View.new():list(node)
  if missing then
    local advice = paths.has_wildcard(missing) and "; an output cannot be a glob" or ""
    raise_missing(missing, ("the node has not made its output '%s'%s"):format(missing, advice))
  end
  ---@cast outputs weir.Files
  for _, path in ipairs(core.full_sync and outputs.paths or {}) do
    system.must("sync", path, fs_driver.sync(path))
  end
  return outputs
end

---@private
---@async
---@param node weir.FileNode
---@param record table with the `arguments` and the `result`
---@param inputs weir.Files
---@param outputs weir.Files
function Freshness:keep(node, record, inputs, outputs)
  record.code, record.params = node.code, node.params
  record.inputs, record.input_stamps, record.input_digests = compare.join(inputs)
  record.outputs, record.output_stamps, record.output_digests = compare.join(outputs)
  self.state:keep(node.key, record)
end

---@async
---@param node weir.FileNode
---@param view weir.View
local function make_parents(node, view)
  view:load(node.outputs)
  local made = {}
  for _, output in ipairs(node.outputs) do
    local parent = not view.stamps[output] and output:match "^(.*[^/])/+[^/]+/*$"
    if parent and not made[parent] then weir.fs.mkdir(parent) end
    if parent then made[parent] = true end
  end
end

---Runs the node's steps unless it is up to date. Returns its first result, and whether that is a kept one.
---@async
---@param node weir.FileNode
---@param body weir.Chain
---@param arguments any[]
---@return any result
---@return boolean is_kept
function Freshness:update(node, body, arguments)
  local state, view = self.state, View.new()
  ---@cast state weir.NodeState
  local _ <close> = state:lock(node.key)
  local record = state:find(node.key)
  local reason, inputs, outputs = self:find_reason(node, record, arguments, view)
  if record and inputs and outputs and not reason then
    local is_current = concat(inputs.stamps) == record.input_stamps and concat(outputs.stamps) == record.output_stamps
    if not is_current then self:keep(node, record, inputs, outputs) end
    return record.result, true
  end

  -- Without its record, a node that fails or is killed from here on is not up to date.
  if record then state:forget(node.key) end
  inputs = inputs or self:list_inputs(node, view)
  if not inputs.digests then compare.add_digests(inputs, self.digests) end
  local given = fingerprint_of(node, arguments)
  make_parents(node, view)
  local result, problem = body(table.unpack(arguments, 1, #node.needs))
  core.check_cancelled()
  if result == nil and problem ~= nil then return nil, false end
  encode_for(node, codec.store, "result", result)
  outputs = list_new_outputs(node)
  compare.add_digests(outputs, self.digests)
  if not (compare.is_any_written(inputs) or compare.has_special(inputs) or compare.has_special(outputs)) then
    self:keep(node, { arguments = given, result = result }, inputs, outputs)
  end
  return result, false
end

return Freshness

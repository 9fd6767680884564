---@meta weir.driver.process
-- What bindings/modules/process gives to weir.run.

---Closing it, which the end of the attempt does too, stops what is still running and waits for that.
---@class weir.DriverCommand
---@field feed fun(self: weir.DriverCommand, input: string?) nil ends the input
---@field stop fun(self: weir.DriverCommand): boolean whether it had not ended yet
---@field status fun(self: weir.DriverCommand, stage: integer): integer?, integer? its code, or nil and its signal
local Command = {}

---Returns nothing once every stage has started. Each stream is true for a pipe, false to inherit, or a path.
---@param stages string[][]
---@param directory? string
---@param variables? table<string, string|false>
---@param stdin boolean|string
---@param stdout boolean|string
---@param stderr boolean|string
---@return string? code
---@return string? text
---@return string? path
---@return integer? started
function Command:start(stages, directory, variables, stdin, stdout, stderr) end

---1 or 2 and some of that output; 0 if it is ready for input; nothing once it has ended.
---@async
---@return integer? stream
---@return string chunk
function Command:next() end

---@class weir.driver.process
---@field command fun(stages: integer, kill_after: number, descriptor_limit?: integer): weir.DriverCommand
---@field max_stages integer
local driver = {}

return driver

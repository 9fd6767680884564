---@meta weir.driver.threads
-- What bindings/modules/threads gives to weir.threads.

---A call gives nil if the pool is closed, and then true if that is since a thread could not start.
---@class weir.DriverPool
---@field call async fun(self: weir.DriverPool, thread: integer?, request: string): string?, boolean?
---@field close async fun(self: weir.DriverPool, abort?: boolean) serves or aborts its calls, and waits for its threads

---What a thread's main task gets, before the pool's setup.
---@class weir.DriverPort
---@field note_unseen fun() the exit status of the pool's owner is then 1
---@field take async fun(): true? waits for the next call; nil once the pool is closed
---@field begin fun(): string its request; from now on, cancelling the call cancels the running task
---@field finish fun() no longer
---@field reply fun(bytes: string)

---@class weir.driver.threads
---@field pool fun(size: integer, memory: integer, charged: integer, setup: string): weir.DriverPool? or no threads
local driver = {}

return driver

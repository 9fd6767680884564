---@meta weir.support.native
-- The functions of weir.support that are written in C. scripts/types/support.lua describes them.

---@type weir.Support
local native

return native

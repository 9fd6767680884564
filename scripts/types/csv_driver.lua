---@meta weir.driver.csv
-- What bindings/modules/csv gives to weir.csv.

---@class weir.DriverCsvParser
---@field feed fun(self: weir.DriverCsvParser, text: string) whole lines, in place of any that are left
---@field lines fun(self: weir.DriverCsvParser): integer, integer the latest row's first, and the last one read
local Parser = {}

---The next row that is not empty, and with it its line ending if it takes several lines and that is not LF. Nothing if
---more text is needed. For a broken row, nil, the problem and its cause; the next call goes on with the next line.
---@param at_end? boolean no more text will come
---@return table? row
---@return string? ending_or_problem
---@return "encoding"|"quote"|"doubt"|"width"? cause
function Parser:next(at_end) end

---From now on rows are tables by these names, and no longer lists.
---@param names (string|false)[]
---@param metatable table
---@param spaced boolean spaces after a separator are no part of the cell
function Parser:name_columns(names, metatable, spaced) end

---@class weir.driver.csv
---@field parser fun(separator: string, lines_before: integer, quote?: boolean, raw?: boolean): weir.DriverCsvParser
---@field needs_guard fun(text: string): boolean
local driver = {}

return driver

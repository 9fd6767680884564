---@meta weir.support
-- What bindings/runtime/support.c passes on from weir.h, and the masking of secrets. Scripts cannot require it.

---@class weir.support
---@field duration fun(value: any, name: string): number seconds
---@field size fun(value: any, name: string): number bytes
---@field options fun(options: any, names: string[]): table the options, or an empty table
---@field is_callable fun(value: any): boolean
---@field misuse fun(message: string): any raises at the script's line
---@field bad fun(value: any, name: string, expected: string): any likewise
---@field flag fun(value: any, name: string): boolean? the value; raises unless it is a boolean or nil
---@field facade fun(class: table, what: string, methods: string[]): fun(object: table): any its handle for scripts
---@field path fun(value: any, name?: string): string the value; raises unless it can name a file
---@field raise fun(kind: string, message: string, fields?: table): any
---@field defer fun(cleanup: any): userdata calls it, or its `__close`, when the attempt ends
---@field undefer fun(handle: userdata?)
---@field mask fun(text: string, most?: integer): string with its secrets masked, and then cut to `most` bytes
---@field is_secret_name fun(name: any): boolean whether a field of that name holds a secret
---@field is_secret_option fun(word: any): boolean whether the next word of a command is a secret
local support = {}

return support

-- Leaves two failed jobs in the store that it is given.
local weir = require "weir"

local store <close> = weir.jobs.open(arg[1])
local mail = store:queue "mail & more"
mail:push("send", { to = "<b>Ada</b>" })
mail:push("send", { to = ("Grace"):rep(40) })
mail:work({ send = function(letter) error("no mailbox for " .. letter.to) end }, { until_empty = true })

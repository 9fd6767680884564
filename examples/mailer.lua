-- A durable queue of messages with no server. Start any number of workers, and kill them as you like.
--   weir examples/mailer.lua mail.db push ada@example.org grace@example.org
--   weir examples/mailer.lua mail.db work outbox
--   weir jobs mail.db list
local weir = require "weir"

local path, role = ...
if not (role == "push" or role == "work" and arg[3]) then
  io.stderr:write "usage: weir mailer.lua STORE push ADDRESS... | STORE work DIRECTORY\n"
  os.exit(2)
end

local store <close> = weir.jobs.open(path)
local mail = store:queue("mail", { limit = 20, rate = "100/s", key_limit = 2 })

if role == "push" then
  mail:push_all({ table.unpack(arg, 3) }, {
    "render",
    "deliver",
    retry = 5,
    key = function(address) return address:match "@(.*)" end, -- two at a time for each domain
    unique = function(address) return "welcome " .. address end, -- nobody is welcomed twice
  })
  return
end

local handlers = {}

function handlers.render(address) return address, ("To: %s\nSubject: Welcome\n\nHello!\n"):format(address) end

-- A handler can run twice, so it writes the same file each time.
function handlers.deliver(address, text)
  local name = address:gsub("[^%w@.]", function(byte) return ("%%%02X"):format(byte:byte()) end)
  weir.fs.write(("%s/%s.eml"):format(arg[3], name), text)
end

weir.fs.mkdir(arg[3])
mail:work(handlers, { limit = 8, until_empty = true })

-- Sends each row of a CSV file to an API, under request and token quotas, and prints the answers as JSON Lines in the
-- order of the rows. A 429 holds back all requests for as long as its Retry-After says.
-- Answers are kept in rows.csv.db, so running it again after a crash asks only for those that are missing.
--   weir examples/api_rows.lua rows.csv https://api.example.org/ask 500/min 90000/min > answers.jsonl
local weir = require "weir"

local path, url, requests, tokens = ...
if not tokens then
  io.stderr:write "usage: weir api_rows.lua CSV_WITH_A_TEXT_COLUMN URL REQUEST_QUOTA TOKEN_QUOTA\n"
  os.exit(2)
end

weir.resume(path .. ".db")

local api = weir.http.url(url) or error(url .. " is no http or https URL", 0)
local q = weir.queue { limit = 32, quota = { requests, tokens = tokens }, retry = 5, timeout = "2m" }
local ask = weir.chain {
  function(row) return weir.http.post(url, { json = row }):json() end,
  record = "ask " .. api.host .. api.path,
  cost = function(row) return { tokens = #(row.text or error(path .. " has no column called text", 0)) // 4 + 1 } end,
}

for task, _, number in q:stream(weir.csv.rows(path), ask, { ordered = true }) do
  -- A row that has failed for good is left unseen, so it is printed and sets the exit status.
  io.write(weir.json.encode { row = number, answer = task.state == "done" and task:await() or weir.json.null }, "\n")
end

-- weir state.
local common = require "weir.commands.common"
local present = require "weir.common.present"
local resume = require "weir.resume"
local sqlite = require "weir.driver.sqlite"

local USAGE = [[
usage: weir state FILE [--json]        count the results that a resume file keeps, by label
       weir state FILE forget LABEL    drop those of one label, so that their work is done again
]]

-- Equal tasks that ran side by side have each left a row. Grouping sorts, which DISTINCT does not, and is much faster.
local COUNTS = "SELECT label, count(*) AS kept FROM (SELECT label FROM records %s GROUP BY label, identity) GROUP BY 1"

---@param path string
---@param as_json boolean
local function count(path, as_json)
  local settings = resume.settings(path)
  settings.read_only = true
  local db <close> = sqlite.connect(settings)
  local rows, counts = { { "label", "results" } }, {}
  for _, row in ipairs(db:rows(COUNTS:format "")) do
    table.insert(rows, { row.label, row.kept })
    counts[row.label] = row.kept
  end
  if as_json then return common.print_json(counts) end
  io.write(rows[2] and present.columns(rows) or "nothing is kept\n")
end

---@param path string
---@param label string
---@param as_json boolean
local function forget(path, label, as_json)
  local db <close> = sqlite.connect(resume.settings(path))
  local _, kept = db:first(COUNTS:format "WHERE label = ?", label)
  if not kept then common.fail(("'%s' keeps nothing under the label '%s'"):format(path, label)) end
  db:change("DELETE FROM records WHERE label = ?", label)
  if as_json then return common.print_json { forgotten = kept } end
  print(("forgot %d result%s"):format(kept, kept == 1 and "" or "s"))
end

return {
  main = common.main {
    name = "state",
    usage = USAGE,
    options = { json = "flag" },
    run = function(words, options, refuse)
      if not words[1] then return refuse "no file given" end
      if #words == 1 then return count(words[1], options.json) end
      if words[2] ~= "forget" or #words ~= 3 then return refuse "expected FILE, or FILE forget LABEL" end
      forget(words[1], words[3], options.json)
    end,
  },
}

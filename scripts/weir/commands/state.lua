-- weir state.
local common = require "weir.commands.common"
local file = require "weir.resume.file"
local present = require "weir.common.present"
local sqlite = require "weir.driver.sqlite"

local USAGE = [[
usage: weir state FILE [--json]        count the results that a resume file keeps, by label
       weir state FILE forget LABEL    drop those of one label, so that their work is done again
       weir state FILE keep LABEL      reuse those of one label, although its code has changed
]]

-- Equal tasks that ran side by side have each left a row. Grouping sorts, which DISTINCT does not, and is much faster.
local COUNTS = "SELECT label, count(*) AS kept FROM (SELECT label FROM records %s GROUP BY label, identity) GROUP BY 1"

---@param path string
---@param as_json boolean
local function count(path, as_json)
  local settings = file.settings(path)
  settings.read_only = true
  local db <close> = sqlite.connect(settings)
  local rows, counts = { { "label", "results" } }, {}
  local has_held = db:first "PRAGMA user_version" > 1
  for _, row in ipairs(db:rows(COUNTS:format(has_held and "WHERE id NOT IN (SELECT id FROM held)" or ""))) do
    table.insert(rows, { row.label, row.kept })
    counts[row.label] = row.kept
  end
  if as_json then return common.print_json(counts) end
  io.write(rows[2] and present.columns(rows) or "nothing is kept\n")
end

local CHANGES = {
  forget = { sql = "DELETE FROM records WHERE label = ?", field = "forgotten", text = "forgot %d result%s" },
  -- A label with no code takes that of the next run.
  keep = { sql = "DELETE FROM codes WHERE label = ?", field = "kept", text = "the next run reuses %d result%s" },
}

---@param path string
---@param how { sql: string, field: string, text: string }
---@param label string
---@param as_json boolean
local function change(path, how, label, as_json)
  local db <close> = sqlite.connect(file.settings(path))
  local _, kept = db:first(COUNTS:format "WHERE label = ? AND id NOT IN (SELECT id FROM held)", label)
  if not kept then common.fail(("'%s' keeps nothing under the label '%s'"):format(path, label)) end
  db:change(how.sql, label)
  if as_json then return common.print_json { [how.field] = kept } end
  print(how.text:format(kept, kept == 1 and "" or "s"))
end

return {
  main = common.main {
    name = "state",
    usage = USAGE,
    options = { json = "flag" },
    run = function(words, options, refuse)
      if not words[1] then return refuse "no file given" end
      if #words == 1 then return count(words[1], options.json) end
      if not CHANGES[words[2]] or #words ~= 3 then
        return refuse "expected FILE, FILE forget LABEL or FILE keep LABEL"
      end
      change(words[1], CHANGES[words[2]], words[3], options.json)
    end,
  },
}

-- Puts the dashboard's page together, with its style and scripts inline so that it asks for nothing else.

local CHART_LIBRARY = "/usr/share/javascript/dygraphs/dygraph.min.js"

-- The page's scripts share one global scope, and `main` starts the page.
local SCRIPTS =
  [[dom format widgets server connection ending status places actions figures charts holds limit_form queues
  timeline graph_layout graphs failures tasks stores job_actions job_listing job_groups jobs job main]]

local STYLES = "theme parts controls sections lists jobs narrow"

---@param file string
---@return string
local function embedded(file) return (require("weir.dashboard.page." .. file)) end

---@return string? source nil if it is not installed
local function chart_library()
  local file <close> = io.open(CHART_LIBRARY)
  local source = file and file:read "a"
  return source and (source:gsub("//# sourceMappingURL=%S*", "")) -- the map is not served
end

---@param nonce string what the Content-Security-Policy asks of each style and script
---@return string html
return function(nonce)
  ---@param tag string
  ---@param text string
  ---@return string
  local function inline(tag, text) return ('<%s nonce="%s">\n%s</%s>'):format(tag, nonce, text, tag) end

  local scripts = { inline("script", chart_library() or "") }
  for name in SCRIPTS:gmatch "%S+" do
    scripts[#scripts + 1] = inline("script", embedded(name .. ".js"))
  end
  local style = STYLES:gsub("%S+", function(name) return embedded(name .. ".css") end)
  local parts = { style = inline("style", style), scripts = table.concat(scripts, "\n") }
  return (embedded("index.html"):gsub("<!%-%- (%a+) %-%->", parts))
end

-- What only some jobs have beside their row: the history of a workflow, its events, and links to other jobs.
--
-- It is kept in entries and read when it is needed, so a row that has been loaded stays good while another job's end
-- changes the details. A job's entries are of five kinds, each with its id: see docs/formats.md.

---@class weir.JobLink
---@field queue string
---@field id integer
---@field token integer
---@field child? integer the linked job awaits this one, as its child of that number
---@field need? integer the linked job needs this one, as its need of that number

---@class weir.JobDetails
---@field steps integer entries in its history
---@field ends integer entries about its children's ends
---@field children integer
---@field first_child integer children with lower numbers were pushed before a restart
---@field cleared_children? integer the first children, of which a restart has left no entry
---@field open_children integer children that have not ended
---@field undos integer
---@field events integer that it has been sent
---@field watchers integer links to other jobs than its parent
---@field told integer watchers that know of its end or are about to
---@field needs integer
---@field unmet integer needs that have not succeeded
---@field due? number when its delay ends, while it waits for its needs
---@field parent? weir.JobLink
---@field lineage? { queue: string, key: string, id: integer }[] the jobs above it that keep a key's place
---@field suspension? weir.Suspension
---@field mark? string of the workers that may still have its handler in memory
---@field ran? number seconds of this attempt, before its last suspension
---@field restarts? integer
---@field is_halted? true it has failed without undoing anything
---@field undo_job? integer the id of its first undo job, once that has been pushed
---@field undoes? { id: integer, left: integer, lineage: table? } if it is an undo job: whose, and how many follow it
---@field errors? { attempt: integer, at: number, outcome: string? }[] of its latest attempts
---@field cost? table<string, number> by quota, where "" stands for those with no name and for rates

local details = {}

local format = string.format

---@param part "job"|"history"|"children"|"watchers"|"undo"
---@param id integer
---@return string
function details.kind(part, id) return format("%s:%d", part, id) end

---The name of an entry in a list.
---@param list string
---@param position integer
---@return string
function details.name(list, position) return format("%s:%d", list, position) end

---@param q weir.QueueContext
---@param job weir.JobRow
---@return weir.JobDetails
function details.load(q, job)
  -- stylua: ignore
  return job.has_details and q.tx.entry(format("job:%d", job.id), "details") or {
    steps = 0, ends = 0, children = 0, first_child = 1, open_children = 0, undos = 0, events = 0, watchers = 0,
    told = 0, needs = 0, unmet = 0,
  }
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
function details.save(q, job, own)
  q.tx.set_entry(format("job:%d", job.id), "details", own)
  if job.has_details then return end
  job.has_details = true
  q.tx.update(job)
end

---A job that its worker has given back counts no attempt, but may have kept steps.
---@param q weir.QueueContext
---@param job weir.JobRow
---@return boolean
function details.has_begun(q, job) return job.attempts > 0 or details.load(q, job).steps > 0 end

---The entries of a list from one position to another, with false for those that are not there.
---@param q weir.QueueContext
---@param kind string
---@param list string
---@param from integer
---@param to integer
---@return (table|false)[]
function details.range(q, kind, list, from, to)
  local names = {}
  for position = from, to do
    names[#names + 1] = format("%s:%d", list, position)
  end
  return names[1] and q.tx.entries(kind, names) or names
end

---The job that a link leads to, unless it is gone, and its queue.
---@param q weir.QueueContext
---@param link weir.JobLink
---@return weir.QueueContext
---@return weir.JobRow?
function details.follow(q, link)
  local other = q.batch.open(link.queue)
  local job = other.tx.load({ link.id })[1]
  if job and job.token == link.token then return other, job end
  return other, nil
end

return details

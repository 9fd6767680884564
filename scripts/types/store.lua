---@meta
-- The interface behind weir.jobs. tests/support/store_conformance.lua is its test, for every kind of store.
--
-- A backend lives on a thread of its own. It treats `plan`, `arguments` and `outcome` as bytes, and times in seconds.

---@class weir.Backend
---@field apply async fun(self: weir.Backend, requests: weir.StoreRequest[], now?: number, floor?: integer): ...
---Gives one reply for each request, once all are durable; or nil and the reason if the store is away. It raises if
---trying again would not help. `now` stands in for the store's clock, except in leases. A request may come
---again with the same `serial`, and must then not act twice; none below `floor` will.

---The name of an operation, that of a queue, and the operation's further arguments.
---@class weir.StoreRequest
---@field [integer] any
---@field serial? integer

---Each is atomic. `Q` is the backend's own view of the queue that the request names; a new name makes one.
---@class weir.StoreOperations
---@field queues fun(): string[] sorted; its request names no queue
---@field define fun(Q, settings: weir.StoredSettings): true changes those that are given
---@field pause fun(Q, paused: boolean): true resuming also ends all holds
---@field stats fun(Q): weir.StoredStats
---@field push fun(Q, jobs: weir.NewJob[], past_capacity?: boolean): integer[] the ids of as many as there is room for
---@field get fun(Q, id: integer, whole?: boolean): weir.JobRecord|false
---@field list fun(Q, state: weir.StoredState, most: integer, cursor: any): { jobs: weir.JobRecord[], cursor: any }
---@field cancel fun(Q, id: integer, even_failed?: boolean): boolean a running job ends when its worker lets go of it
---@field retry fun(Q, id: integer): boolean puts a failed or cancelled job back, at the step where it was
---@field purge fun(Q, state: weir.StoredState, most: integer): integer removes ended jobs
---@field enlist fun(Q, lease: number): integer a worker's id, never given out again
---@field renew fun(Q, worker: integer, lease: number): boolean false once its jobs have gone to others
---@field trade fun(Q, worker: integer, reports: weir.JobReport[], most: integer): weir.Trade reports, then claims
---@field advance fun(Q, worker: integer, job: weir.ClaimedJob): boolean stores its step; false if it is not to go on
---@field resign fun(Q, worker: integer): true puts its jobs back, with no attempt counted

---`math.huge` is no bound.
---@class weir.StoredSettings
---@field limit? number
---@field rate? number per second
---@field key_limit? number
---@field capacity? number
---@field keep? number

---@class weir.NewJob
---@field name string
---@field plan string
---@field arguments string
---@field priority? integer of 32 bits
---@field front? boolean
---@field delay? number
---@field key? string
---@field unique? string

---@class weir.ClaimedJob
---@field id integer
---@field name string
---@field key? string
---@field plan string
---@field step integer the next one, from 1
---@field arguments? string of that step; left out of a job that is not small, as is its outcome
---@field failures integer attempts that have failed
---@field pushed? number

---@class weir.JobRecord: weir.ClaimedJob
---@field state weir.StoredState
---@field unique? string
---@field attempts integer
---@field at? number when it is due, or has ended
---@field outcome? string of the last attempt; none for a job that has failed by losing its workers

---@class weir.JobReport
---@field id integer
---@field state "done"|"failed"|"cancelled"
---@field outcome? string
---@field pause? number a failed job is tried again after this long
---@field hold? number its key, or else its queue, starts nothing for this long

---@class weir.Trade
---@field lost? boolean the worker's lease is gone: the reports are refused, and nothing else is set
---@field jobs weir.ClaimedJob[]
---@field cancelled integer[] those of its jobs that it is to stop
---@field wait? number until time alone may let it claim more
---@field unfinished integer in the whole queue

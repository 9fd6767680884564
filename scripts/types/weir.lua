---@meta weir
-- The public API, for editors and the type checker. docs/reference.md is the manual.

---@alias weir.Duration number|string seconds, or as in "250ms" and "1h30m"
---@alias weir.Size number|string bytes, or as in "64K" and "1GB"
---@alias weir.Rate number|string per second, or as in "5/s" and "15/10s"
---@alias weir.Job function|weir.Chain|weir.JobTable|weir.Batch
---@alias weir.Source any[]|function|weir.Channel|weir.Iterator|weir.CsvRows
---@alias weir.Command string|(string|number)[]|(string|number)[][]

---@class weir.RetryOptions
---@field retries number
---@field delay? weir.Duration
---@field factor? number
---@field max_delay? weir.Duration
---@field jitter? number
---@field when? fun(err: any, attempt: integer): any

---@class weir.JobTable
---@field [integer] weir.Job
---@field name? string|fun(...): string
---@field timeout? weir.Duration
---@field retry? number|weir.RetryOptions
---@field record? string
---@field version? string|number
---@field deadline? weir.Duration
---@field delay? weir.Duration
---@field priority? integer|fun(...): integer
---@field needs? weir.Task[]|string[]
---@field key? any
---@field cost? number|table<string, number>|function
---@field slots? number|fun(...): number
---@field bytes? weir.Size|fun(...): weir.Size

---@alias weir.GraphNode weir.Job|weir.GraphNodeTable

---@class weir.GraphNodeTable: weir.JobTable
---@field inputs? string|string[] files, directories and globs
---@field outputs? string|string[] files and directories; with these, the node is skipped while it is up to date
---@field params? any a storable value that the outputs depend on
---@field help? string

---@class weir.GraphOptions
---@field targets? string[]
---@field dry_run? boolean returns why each node would run, by name
---@field force? boolean

---@alias weir.MainNodes table<string, weir.GraphNode>|fun(params: table<string, any>): table<string, weir.GraphNode>

---@class weir.MainOptions
---@field params? table<string, { default: string|number|boolean|table, help: string? }>
---@field default? string|string[] the targets to run when none is named
---@field description? string

---@class weir.CronOptions
---@field missed? string
---@field tz? string
---@field after? number Unix time

---@class weir.Chain
---@overload fun(...): ...

---@class weir.Error
---@field kind string
---@field message string

---@class weir.Task
---@field state "waiting"|"running"|"done"|"failed"|"cancelled"
---@field id integer
---@field name string
---@field key any
---@field attempts integer
---@field traceback? string
local Task = {}

---Its results, or raises its error.
---@async
---@return any ...
function Task:await() end

---@async
---@return boolean ok
---@return any ... its results or its error
function Task:result() end

function Task:cancel() end

---@class weir.QueueOptions
---@field name? string
---@field limit? number|{ min: integer?, max: number }
---@field capacity? number
---@field max_bytes? weir.Size
---@field rate? weir.Rate
---@field burst? number
---@field quota? weir.Rate|table rates, some under a name; a name may have a list
---@field key_limit? number
---@field key_rate? weir.Rate
---@field on_error? "continue"|"stop"
---@field retry? number|weir.RetryOptions
---@field timeout? weir.Duration
---@field deadline? weir.Duration

---@class weir.Stats
---@field waiting integer
---@field running integer
---@field done integer
---@field failed integer
---@field cancelled integer
---@field retried integer
---@field bytes integer
---@field limit number

---@alias weir.Stream fun(): weir.Task, any, integer

---@class weir.Queue
---@operator len: integer
---@field push async fun(self: weir.Queue, job: weir.Job, ...): weir.Task
---@field unshift async fun(self: weir.Queue, job: weir.Job, ...): weir.Task
---@field try_push fun(self: weir.Queue, job: weir.Job, ...): weir.Task?, weir.Error?
---@field limit fun(self: weir.Queue, limit?: number|table): number
---@field rate fun(self: weir.Queue, rate?: weir.Rate, burst?: number): number, number
---@field pause fun(self: weir.Queue)
---@field resume fun(self: weir.Queue)
---@field wait async fun(self: weir.Queue)
---@field close async fun(self: weir.Queue)
---@field cancel fun(self: weir.Queue)
---@field stats fun(self: weir.Queue): weir.Stats
---@field on fun(self: weir.Queue, event: "done"|"retry"|"failed", fn: fun(task: weir.Task, ...): any)
---@field each async fun(self: weir.Queue, source: weir.Source, job: weir.Job): integer
---@field map async fun(self: weir.Queue, source: weir.Source, job: weir.Job): any[]
---@field stream fun(self: weir.Queue, source: weir.Source, job: weir.Job, options?: { ordered: boolean? }): weir.Stream
---@field graph async fun(self: weir.Queue, nodes: table<string, weir.GraphNode>, options?: weir.GraphOptions): table

---@class weir.Channel
---@field send async fun(self: weir.Channel, value: any)
---@field receive async fun(self: weir.Channel): any
---@field close fun(self: weir.Channel, err?: any) with `err`, receivers raise that once it is empty
---@overload fun(): any

---@class weir.Guard
---@field release fun(self: weir.Guard)

---@class weir.Semaphore
---@field acquire async fun(self: weir.Semaphore, count?: integer): weir.Guard

---@class weir.Limiter
---@field take async fun(self: weir.Limiter, cost?: number)

---@class weir.Batch
---@field add async fun(self: weir.Batch, item: any)
---@field close async fun(self: weir.Batch)
---@overload fun(item: any): any

---@alias weir.OutputOption "capture"|"group"|"inherit"|"discard"|{ file: string }|fun(line: string)

---@class weir.RunOptions
---@field cwd? string
---@field env? table<string, string|number|false>
---@field stdin? string|{ file: string }|fun(): string?
---@field stdout? weir.OutputOption
---@field stderr? weir.OutputOption
---@field tag? string
---@field max_output? weir.Size
---@field check? boolean
---@field kill_after? weir.Duration

---@class weir.LinesOptions
---@field encoding? string
---@field separator? string

---As for `run`, but for `stdout` and `max_output`.
---@class weir.CommandLinesOptions: weir.RunOptions, weir.LinesOptions

---@alias weir.Lines string|function|weir.Iterator|weir.Channel a path, or an iterator of lines

---@class weir.RunResult
---@field code? integer nil after a signal
---@field signal? integer
---@field stdout? string
---@field stderr? string

---@class weir.FileStatus
---@field type "file"|"directory"|"link"|"fifo"|"socket"|"device"
---@field size integer
---@field mode integer
---@field mtime number

---@alias weir.Iterator fun(): string?

---@class weir.WalkOptions
---@field skip? fun(directory: string): any
---@field on_error? fun(err: weir.Error)

---@class weir.Fs
---@field read async fun(path: string): string
---@field write async fun(path: string, data: string)
---@field append async fun(path: string, data: string)
---@field lines async fun(path: string, options?: weir.LinesOptions): weir.Iterator
---@field walk async fun(directory: string, options?: weir.WalkOptions): weir.Iterator
---@field list async fun(directory: string): string[]
---@field glob async fun(pattern: string): string[]
---@field stat async fun(path: string): weir.FileStatus?
---@field mkdir async fun(path: string)
---@field remove async fun(path: string, options?: { recursive: boolean? })
---@field rename async fun(from: string, to: string)
---@field copy async fun(from: string, to: string)
---@field tempdir async fun(): string
---@field stale async fun(output: string, inputs: string[]): boolean
---@field atomic async fun(path: string, fn: fun(temporary: string): ...): ...

---@class weir.Json
---@field encode fun(value: any, options?: { indent: integer? }): string
---@field decode fun(text: string): any
---@field lines async fun(input: weir.Lines, options?: { encoding: string? }): fun(): any
---@field writer async fun(path: string): weir.Writer
---@field array fun(list?: any[]): any[]
---@field null userdata

---@class weir.CsvOptions
---@field header? boolean|string[]
---@field skip? integer
---@field quote? boolean
---@field encoding? string
---@field raw? boolean
---@field separator? string

---@class weir.CsvRows
---@field columns fun(self: weir.CsvRows): string[]?
---@overload fun(): table?

---@class weir.CsvFormatOptions
---@field columns? string[]
---@field separator? string
---@field raw? boolean

---@class weir.CsvWriterOptions: weir.CsvFormatOptions
---@field header? boolean

---@class weir.Writer
---@field write async fun(self: weir.Writer, row: any)
---@field close async fun(self: weir.Writer)

---@class weir.Csv
---@field rows async fun(input: weir.Lines, options?: weir.CsvOptions): weir.CsvRows
---@field writer async fun(path: string, options?: weir.CsvWriterOptions): weir.Writer
---@field format fun(row: table, options?: weir.CsvFormatOptions): string

---@class weir.HashOptions
---@field raw? boolean

---@class weir.Hash
---@field sha256 fun(text: string, options?: weir.HashOptions): string
---@field hmac fun(key: string, text: string, options?: weir.HashOptions): string
---@field file async fun(path: string, options?: weir.HashOptions): string

---@class weir.Base64
---@field encode fun(bytes: string): string
---@field decode fun(text: string): string

---@class weir.Url
---@field scheme string
---@field host string
---@field port integer
---@field path string
---@field query? string
---@field href string

---@class weir.HttpDefaults
---@field headers? table<string, string|number>
---@field query? table<string, any>
---@field max_body? weir.Size
---@field redirects? number
---@field connect_timeout? weir.Duration
---@field idle_timeout? weir.Duration
---@field ca_file? string
---@field check? boolean

---@class weir.HttpEvent
---@field event string
---@field data string
---@field id? string

---@class weir.HttpOptions: weir.HttpDefaults
---@field method? string for `request`
---@field url? string for `request`
---@field body? string|{ file: string }
---@field json? any
---@field form? table<string, any>
---@field multipart? table<string, any> values, and `{ file = path [, filename =, type =] }`
---@field save? string
---@field on_data? fun(chunk: string)
---@field on_event? fun(event: weir.HttpEvent)

---@class weir.HttpClientOptions: weir.HttpDefaults
---@field base? string
---@field auth? async fun(): string
---@field cookies? boolean

---@class weir.Response
---@field status integer
---@field headers table<string, string>
---@field body string nil if it was streamed
---@field url string
---@field json fun(self: weir.Response): any

---@alias weir.HttpCall async fun(url: string, options?: weir.HttpOptions): weir.Response

---@alias weir.HttpMethod async fun(self: weir.HttpClient, url: string, options?: weir.HttpOptions): weir.Response

---@class weir.HttpClient
---@field get weir.HttpMethod
---@field post weir.HttpMethod
---@field put weir.HttpMethod
---@field patch weir.HttpMethod
---@field delete weir.HttpMethod
---@field head weir.HttpMethod
---@field request async fun(self: weir.HttpClient, options: weir.HttpOptions): weir.Response

---@class weir.Http
---@field client fun(options?: weir.HttpClientOptions): weir.HttpClient
---@field get weir.HttpCall
---@field post weir.HttpCall
---@field put weir.HttpCall
---@field patch weir.HttpCall
---@field delete weir.HttpCall
---@field head weir.HttpCall
---@field request async fun(options: weir.HttpOptions): weir.Response
---@field url fun(text: string, base?: string): weir.Url?

---@class weir.Threads
---@field call async fun(self: weir.Threads, name: string, ...): ...
---@field keyed fun(self: weir.Threads, key: string|number|boolean): weir.Threads
---@field close async fun(self: weir.Threads)

---@alias weir.StoredState "waiting"|"running"|"done"|"failed"|"cancelled"
---@alias weir.StoredJob string|weir.StoredJobTable

---@class weir.StoredJobTable
---@field [integer] weir.StoredJob
---@field name? string|fun(...): string
---@field timeout? weir.Duration
---@field retry? number|weir.RetryOptions
---@field delay? weir.Duration
---@field priority? integer|fun(...): integer
---@field key? string|number|function
---@field unique? string|number|function
---@field replace? boolean
---@field needs? weir.StoredTask[]
---@field cost? number|table|function

---@class weir.StoredTask
---@field id integer
---@field state? weir.StoredState
---@field name? string
---@field key? string
---@field attempts? integer
---@field traceback? string
---@field await async fun(self: weir.StoredTask): ...
---@field result async fun(self: weir.StoredTask): boolean, ...
---@field cancel async fun(self: weir.StoredTask)
---@field progress? any
---@field send async fun(self: weir.StoredTask, name: string, value: any, options?: { unique: string|number? }): boolean

---The stored job whose handler is running. `sleep`, `receive`, `map` and the awaiting of a child are durable waits.
---@class weir.CurrentJob
---@field id integer
---@field queue string
---@field unique? string
---@field attempts integer
---@field token string no other job has it
---@field sleep async fun(self: weir.CurrentJob, duration: weir.Duration)
---@field receive async fun(self: weir.CurrentJob, name: string, timeout?: weir.Duration): any
---@field push async fun(self: weir.CurrentJob, queue: weir.StoredQueue, job: weir.StoredJob, ...): weir.StoredTask
---@field map async fun(self: weir.CurrentJob, queue: weir.StoredQueue, source: weir.Source, job: weir.StoredJob): any[]
---@field undo async fun(self: weir.CurrentJob, job: weir.StoredJob, ...)
---@field progress async fun(self: weir.CurrentJob, value: any)
---@field restart fun(self: weir.CurrentJob, ...)

---@class weir.StoredQueueOptions
---@field limit? number
---@field rate? weir.Rate
---@field key_limit? number
---@field capacity? number
---@field keep? weir.Duration
---@field key_rate? weir.Rate
---@field quota? weir.Rate|table
---@field retry? number|weir.RetryOptions
---@field timeout? weir.Duration
---@field fair? boolean

---@class weir.WorkOptions
---@field limit? number|{ min: integer?, max: number }
---@field lease? weir.Duration
---@field until_empty? boolean

---@class weir.StoredStats
---@field waiting integer
---@field running integer
---@field done integer
---@field failed integer
---@field cancelled integer
---@field retried integer
---@field bytes integer
---@field limit number
---@field paused boolean
---@field held number seconds
---@field delayed integer of those that are waiting
---@field blocked integer by their needs
---@field suspended integer
---@field oldest number seconds

---@class weir.StoredQueue
---@field push async fun(self: weir.StoredQueue, job: weir.StoredJob, ...): weir.StoredTask
---@field unshift async fun(self: weir.StoredQueue, job: weir.StoredJob, ...): weir.StoredTask
---@field push_all async fun(self: weir.StoredQueue, source: weir.Source, job: weir.StoredJob): integer
---@field work async fun(self: weir.StoredQueue, handlers: table<string, weir.Job>, options?: weir.WorkOptions)
---@field stats async fun(self: weir.StoredQueue): weir.StoredStats
---@field pause async fun(self: weir.StoredQueue)
---@field resume async fun(self: weir.StoredQueue)
---@field get async fun(self: weir.StoredQueue, id: integer): weir.StoredTask?
---@field find async fun(self: weir.StoredQueue, unique: string|number): weir.StoredTask?
---@field cron async fun(self, name: string, expression: string|false, job?: weir.StoredJob, options?: table)

---@class weir.Store
---@field queue async fun(self: weir.Store, name: string, options?: weir.StoredQueueOptions): weir.StoredQueue
---@field close async fun(self: weir.Store)

---@class weir.Event
---@field event "push"|"start"|"retry"|"done"|"failed"|"cancelled"|"error"
---@field id integer
---@field name string
---@field now number
---@field time number
---@field queue? string
---@field argument? string
---@field key? string
---@field attempt? integer
---@field needs? integer[]
---@field waited? number
---@field ran? number
---@field pause? number
---@field step? boolean
---@field reused? boolean
---@field error? string
---@field kind? string
---@field traceback? string

---@class weir.Observer
---@field close fun(self: weir.Observer)

---@class weir.Counts
---@field name string
---@field waiting integer
---@field running integer
---@field done integer
---@field failed integer
---@field cancelled integer
---@field retried integer
---@field bytes integer

---@class weir.QueueView: weir.Counts
---@field id integer
---@field paused boolean
---@field limit? integer
---@field rate? number
---@field total? integer
---@field held_by? string

---@class weir.Histogram
---@field count integer
---@field sum number
---@field p50 number
---@field p90 number
---@field p99 number
---@field max number
---@field buckets integer[]
---@field last? number

---@class weir.TotalView: weir.Counts
---@field reused integer
---@field wait weir.Histogram
---@field run weir.Histogram
---@field held table<string, number>

---@class weir.TaskView
---@field id integer
---@field name string
---@field argument? string
---@field queue? string
---@field state "waiting"|"running"
---@field attempts integer
---@field since? number
---@field doing string

---@alias weir.GraphNodeView { name: string, needs: string[], state: string }

---The last three are there once something observes the run.
---@class weir.Snapshot
---@field now number
---@field time number
---@field stopping boolean
---@field memory { used: integer, cap: integer, resident: integer, peak: integer }
---@field queues weir.QueueView[]
---@field tasks weir.TaskView[]
---@field graphs { id: integer, queue: string, size: integer, ended: boolean, nodes: weir.GraphNodeView[] }[]
---@field totals weir.TotalView[]
---@field lag weir.Histogram
---@field bucket_bounds number[]

---@alias weir.Logger fun(message: any, fields?: table)

---@class weir
---@field observe fun(fn: fun(event: weir.Event), options?: { events: string[]? }): weir.Observer
---@field snapshot fun(options?: { tasks: number? }): weir.Snapshot
---@field log { debug: weir.Logger, info: weir.Logger, warn: weir.Logger, error: weir.Logger }
---@field jobs { open: (async fun(address: string): weir.Store), current: fun(): weir.CurrentJob? }
---@field resume async fun(path: string)
---@field step async fun(label: string, job: weir.Job, ...): ...
---@field http weir.Http
---@field etcd weir.Etcd
---@field kafka weir.Kafka
---@field sql weir.Sql
---@field support weir.Support
---@field threads fun(module: string, options?: { size: integer? }): weir.Threads
---@field json weir.Json
---@field csv weir.Csv
---@field hash weir.Hash
---@field base64 weir.Base64
---@field default weir.Queue
---@field cores integer
---@field fs weir.Fs
---@field queue fun(options?: weir.QueueOptions): weir.Queue
---@field chain fun(job: weir.Job): weir.Chain
---@field push async fun(job: weir.Job, ...): weir.Task
---@field unshift async fun(job: weir.Job, ...): weir.Task
---@field limit fun(limit?: number|table): number
---@field rate fun(rate?: weir.Rate, burst?: number): number, number
---@field wait async fun()
---@field each async fun(source: weir.Source, job: weir.Job): integer
---@field map async fun(source: weir.Source, job: weir.Job): any[]
---@field stream fun(source: weir.Source, job: weir.Job, options?: { ordered: boolean? }): weir.Stream
---@field graph async fun(nodes: table<string, weir.GraphNode>, options?: weir.GraphOptions): table<string, any>
---@field main async fun(nodes: weir.MainNodes, options?: weir.MainOptions): table<string, any>
---@field current fun(): weir.Task
---@field spawn fun(job: weir.Job, ...): weir.Task
---@field all async fun(list: (weir.Job|weir.Task)[]): any[]
---@field race async fun(list: (weir.Job|weir.Task)[]): ...
---@field timeout async fun(duration: weir.Duration, fn: function, ...): ...
---@field spend fun(cost: number|table<string|integer, number>)
---@field shield async fun(fn: function, ...): ...
---@field defer fun(fn: function)
---@field suspend async fun(start: fun(wake: fun(...): boolean): (function?), label?: string): ...
---@field memory fun(): integer, integer
---@field now fun(): number
---@field time fun(): number
---@field sleep async fun(duration: weir.Duration)
---@field yield async fun()
---@field every fun(period: weir.Duration, job: weir.Job, options?: { missed: string? }): weir.Task
---@field cron fun(expression: string, job: weir.Job, options?: weir.CronOptions): weir.Task
---@field signal fun(name: string, job: weir.Job): weir.Task
---@field channel fun(capacity?: number): weir.Channel
---@field semaphore fun(permits: number): weir.Semaphore
---@field limiter fun(rate: weir.Rate, burst?: number): weir.Limiter
---@field batch fun(fn: (fun(items: any[]): any[]?), options: { size: number?, wait: weir.Duration? }): weir.Batch
---@field stop fun()
---@field stopping fun(): boolean
---@field dump fun(): string
---@field secret (fun(text: string): string)|(fun(text: string?): string?)
---@field run async fun(command: weir.Command, options?: weir.RunOptions): weir.RunResult
---@field lines async fun(command: weir.Command, options?: weir.CommandLinesOptions): weir.Iterator
---@field capture async fun(command: weir.Command, options?: weir.RunOptions): string
---@field quote fun(text: string|number): string
local weir = {}

return weir

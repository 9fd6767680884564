---@meta weir.etcd
-- The public API of weir.etcd. docs/etcd.md is the manual.

---@class weir.EtcdOptions
---@field timeout? weir.Duration for one endpoint to answer
---@field ca_file? string

---@class weir.EtcdChange
---@field key string
---@field value? string nil if the key was deleted
---@field revision integer

---@class weir.EtcdWatch
---@overload async fun(): weir.EtcdChange?

---@class weir.Cluster
---@field get async fun(self: weir.Cluster, key: string, options?: { prefix: boolean? }): any, integer
---@field put async fun(self: weir.Cluster, key: string, value: string): integer
---@field delete async fun(self: weir.Cluster, key: string): boolean
---@field watch async fun(self: weir.Cluster, key: string, options?: weir.EtcdWatchOptions): weir.EtcdWatch
---@field lead async fun(self: weir.Cluster, name: string, job: weir.Job, options?: { ttl: weir.Duration? }): ...
---@field lock async fun(self: weir.Cluster, name: string, job: weir.Job, options?: { ttl: weir.Duration? }): ...

---@class weir.EtcdWatchOptions
---@field prefix? boolean
---@field after? integer a revision

---@class weir.Etcd
---@field connect fun(endpoints: string|string[], options?: weir.EtcdOptions): weir.Cluster
local etcd = {}

return etcd

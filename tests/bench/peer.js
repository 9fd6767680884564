// The Node.js peers: fastq with callback workers, undici, readline and BullMQ. Usage: node peer.js WORKLOAD N [URL]
'use strict'
const fastq = require('fastq')

const [workload, count, url] = process.argv.slice(2)
const n = Number(count)
const LIMIT = 64
const WIDTH = 100
const PRODUCERS = 16
let sum = 0
process.on('exit', () => console.log(`checksum ${sum}`))

function pushAll (limit, worker) {
  const q = fastq(worker, limit)
  for (let i = 1; i <= n; i++) q.push(i)
}
const add = (i, done) => { sum += i; done() }

const workloads = {
  dispatch: () => pushAll(LIMIT, add),
  each: () => workloads.dispatch(),
  yield: () => pushAll(LIMIT, (i, done) => setImmediate(add, i, done)),
  flood: () => workloads.yield(),
  sleep: () => pushAll(n, (i, done) => setTimeout(add, 100, i, done)),

  map () {
    const items = []
    for (let i = 1; i <= n; i++) items.push(i)
    const results = new Array(n)
    pushAll(LIMIT, (i, done) => { results[i - 1] = items[i - 1]; done() })
    process.once('beforeExit', () => results.forEach(result => { sum += result }))
  },

  chain () {
    const step = (k, v, done) => k < 5 ? setImmediate(step, k + 1, 2 * v + k, done) : add(2 * v + k, done)
    pushAll(LIMIT, (i, done) => setImmediate(step, 1, i, done))
  },

  dag () {
    const nodes = []
    for (let i = 0; i < n; i++) {
      const deps = i < WIDTH ? [] : [nodes[i - WIDTH], nodes[i - i % WIDTH - WIDTH + (i + 1) % WIDTH]]
      nodes.push({ value: i + 1, deps, waiting: deps.length, next: [] })
      for (const dep of deps) dep.next.push(nodes[i])
    }
    const finish = (node, done) => {
      for (const dep of node.deps) node.value = (node.value + dep.value) % 1000003
      sum += node.value
      for (const next of node.next) if (--next.waiting === 0) q.push(next)
      done()
    }
    const q = fastq((node, done) => setImmediate(finish, node, done), LIMIT)
    for (const node of nodes.slice(0, WIDTH)) q.push(node)
  },

  async http () {
    const { origin, pathname: path } = new URL(url)
    const pool = new (require('undici').Pool)(origin, { connections: LIMIT })
    let left = n
    await Promise.all(Array.from({ length: LIMIT }, async () => {
      while (left-- > 0) {
        const { statusCode, body } = await pool.request({ path, method: 'GET' })
        const { byteLength } = await body.arrayBuffer()
        if (statusCode === 200) sum += byteLength
      }
    }))
    await pool.close()
  },

  async jsonl () {
    const lines = require('node:readline').createInterface({ input: require('node:fs').createReadStream(url) })
    for await (const line of lines) sum += JSON.parse(line).id
  },

  async bulk () {
    const { bullmq, connection, queue } = openQueue({ removeOnComplete: true })
    let batch = []
    for (let i = 1; i <= n; i++) {
      if (batch.push({ name: 'add', data: i }) < 1000 && i < n) continue
      await queue.addBulk(batch)
      batch = []
    }
    const worker = new bullmq.Worker(queue.name, async ({ data }) => { sum += data }, { connection, concurrency: LIMIT })
    closeAfterAll(worker, queue)
  },

  async jobs () {
    const { bullmq, connection, queue } = openQueue({ attempts: 4 })
    const handler = async ({ data }) => { sum += data.i; return data.i }
    closeAfterAll(new bullmq.Worker(queue.name, handler, { connection, concurrency: PRODUCERS }), queue)
    let pushed = 0
    for (let producer = 0; producer < PRODUCERS; producer++) {
      (async () => {
        while (pushed < n) await queue.add('mail', { i: ++pushed, to: 'ada@example.org' }, { priority: 1 + pushed % 3 })
      })()
    }
  },

  async roundtrip () {
    const { bullmq, connection, queue } = openQueue({ attempts: 4 })
    const worker = new bullmq.Worker(queue.name, async ({ data }) => data.i, { connection, concurrency: PRODUCERS })
    const events = new bullmq.QueueEvents(queue.name, { connection })
    await events.waitUntilReady()
    for (let i = 1; i <= n; i++) {
      const job = await queue.add('mail', { i, to: 'ada@example.org' })
      sum += await job.waitUntilFinished(events)
    }
    await Promise.all([worker, queue, events].map(each => each.close()))
  }
}

function openQueue (defaultJobOptions) {
  const bullmq = require('bullmq')
  const { hostname, port } = new URL(url)
  const connection = { host: hostname, port: Number(port) }
  return { bullmq, connection, queue: new bullmq.Queue(`bench-${process.pid}`, { connection, defaultJobOptions }) }
}

function closeAfterAll (worker, queue) {
  let completed = 0
  worker.on('completed', () => {
    if (++completed === n) worker.close().then(() => queue.close())
  })
}

workloads[workload]()

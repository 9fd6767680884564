// The peers that keep their jobs in PostgreSQL: node peer_postgres.js WORKLOAD N URL
'use strict'
const [workload, count, url] = process.argv.slice(2)
const n = Number(count)
const { promise: allCounted, resolve } = withResolvers()
let sum = 0
let counted = 0

function withResolvers () {
  const parts = {}
  parts.promise = new Promise(resolve => { parts.resolve = resolve })
  return parts
}

function add (i) {
  sum += i
  if (++counted === n) resolve()
}

// With the batching that graphile-worker's own benchmark uses.
async function bulk () {
  const graphile = require('graphile-worker')
  const logger = new graphile.Logger(() => () => {})
  const producer = await graphile.makeWorkerUtils({ connectionString: url, logger })
  for (let first = 1; first <= n; first += 1000) {
    const jobs = []
    for (let i = first; i < first + 1000 && i <= n; i++) jobs.push({ identifier: 'add', payload: { i } })
    await producer.addJobs(jobs)
  }
  await producer.withPgClient(client => client.query('ANALYZE'))
  const worker = {
    connectionString: url,
    concurrentJobs: 64,
    maxPoolSize: 65,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0
  }
  const taskList = { add: payload => add(payload.i) }
  const runner = await graphile.run({ preset: { worker }, taskList, logger, parsedCronItems: [] })
  await allCounted
  await runner.stop()
  await producer.release()
}

// DBOS polls its queue once a second by default, which would be all that is measured.
async function workflow () {
  const { DBOS } = require('@dbos-inc/dbos-sdk')
  async function threeSteps (value) {
    for (const name of ['one', 'two', 'three']) value = await DBOS.runStep(async () => value + 1, { name })
    add(value - 3)
    return value
  }
  const registered = DBOS.registerWorkflow(threeSteps)
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: url, systemDatabasePoolSize: 20, enableOTLP: false, logLevel: 'error' })
  await DBOS.launch()
  await DBOS.registerQueue('bench', { workerConcurrency: 16, minPollingIntervalMs: 10 })
  let pushed = 0
  for (let producer = 0; producer < 16; producer++) {
    (async () => {
      while (pushed < n) await DBOS.startWorkflow(registered, { queueName: 'bench' })(++pushed)
    })()
  }
  await allCounted
  await DBOS.shutdown({ workflowCompletionTimeoutMS: 10000 })
}

({ bulk, workflow })[workload]().then(() => console.log(`checksum ${sum}`))

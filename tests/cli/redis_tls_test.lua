-- A store on Redis over TLS.
local command = require "support.command"
local lu = require "luaunit"
local new_certificate = require "support.certificate"
local start_redis = require "support.redis"
local suite = require "support.suite"

local expect = command.expect

local certificate, key = new_certificate()

local function start(...)
  local port = command.free_port()
  return port, start_redis("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, ...)
end

local function use(url, trusted)
  local source = ([[
    local store <close> = require("weir").jobs.open %q
    local q = store:queue "q"
    local task = q:push("twice", ("x"):rep(3e6))
    q:work({ twice = function(text) return text .. text end }, { until_empty = true })
    print(#task:await())]]):format(url)
  return command.run({ "-" }, { stdin = source, env = { SSL_CERT_FILE = trusted or false } })
end

TestTls = {}

function TestTls.test_the_certificate_and_its_host_are_checked()
  local port = start("--tls-auth-clients", "no", "--requirepass", "s3cret")
  local url = "rediss://:s3cret@127.0.0.1:" .. port
  expect(use(url, certificate), 0, "6000000\n", "")
  expect(use(url .. "/1?ca_file=" .. certificate), 0, "6000000\n", "")
  lu.assertStrContains(expect(use(url), 1).stderr, "self-signed certificate")
  lu.assertStrContains(expect(use(url .. "?ca_file=" .. new_certificate(), certificate), 1).stderr, "self-signed")
  lu.assertStrContains(expect(use("rediss://localhost:" .. port, certificate), 1).stderr, "hostname mismatch")
  lu.assertStrContains(expect(use(url .. "?ca_file=/absent"), 1).stderr, "'/absent': No such file or directory")
end

function TestTls.test_a_client_certificate_is_shown()
  local own, own_key = new_certificate()
  local url = ("rediss://127.0.0.1:%d?ca_file=%s"):format(start("--tls-ca-cert-file", own), certificate)
  expect(use(("%s&cert_file=%s&key_file=%s"):format(url, own, own_key)), 0, "6000000\n", "")
  lu.assertStrContains(expect(use(url), 1).stderr, "it needs a client certificate")
  lu.assertStrContains(expect(use(("%s&cert_file=%s&key_file=%s"):format(url, own, key)), 1).stderr, "mismatch")
end

function TestTls.test_a_worker_outlasts_a_restart_and_is_woken()
  local port, server = start("--tls-auth-clients", "no")
  local opening = ("local store <close> = weir.jobs.open 'rediss://127.0.0.1:%d?ca_file=%s' local q = store:queue 'q' "):format(
    port,
    certificate
  )
  local worker <close> = command.start(opening .. "io.stdout:setvbuf 'line' q:work({ say = print }, { lease = '1h' })")
  for _, word in ipairs { "before", "after" } do
    command.eventually(function() return server:cli("pubsub", "channels") ~= "" end)
    expect(command.script(opening .. ("q:push('say', %q):await()"):format(word)), 0)
    worker:expect(word)
    server:kill()
    server:start()
  end
end

suite.run()

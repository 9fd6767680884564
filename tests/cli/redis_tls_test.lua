-- A store on Redis over TLS. It is skipped where hiredis has no TLS, as on Debian 12.
local command = require "support.command"
local lu = require "luaunit"
local start_redis = require "support.redis"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, run = command.expect, weir.fs, command.run

TestTls = {}

function TestTls.test_the_certificate_and_its_host_are_checked()
  if not suite.private("weir.driver.redis").start_tls then
    suite.refuses("a hiredis that has no TLS", weir.jobs.open, "rediss://127.0.0.1:1")
    lu.skip "this hiredis has no TLS, so only the refusal of rediss:// was checked"
  end
  local directory, port = fs.tempdir(), command.free_port()
  local certificate, key = directory .. "/certificate", directory .. "/key"
  -- stylua: ignore
  weir.run({
    "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
    "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key,
  }, { stderr = "discard" })
  start_redis("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
  local function use(host, trusted)
    local source = ("local store <close> = weir.jobs.open 'rediss://%s:%d' local q = store:queue 'q' "):format(
      host,
      port
    ) .. "local task = q:push('size', ('x'):rep(3e6)) q:work({ size = string.len }, { until_empty = true }) print(task:await())"
    return run({ "-elocal weir = require 'weir' " .. source }, { env = { SSL_CERT_FILE = trusted or false } })
  end
  expect(use("127.0.0.1", certificate), 0, "3000000\n", "")
  lu.assertStrContains(expect(use "127.0.0.1", 1).stderr, "self-signed certificate")
  lu.assertStrContains(expect(use("localhost", certificate), 1).stderr, "hostname mismatch")
end

suite.run()

-- What weir.http does with bodies: compression, events, multipart forms and files that change.
local command = require "support.command"
local http_support = require "support.http"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs, http, raises, refuses = weir.fs, weir.http, suite.raises, suite.refuses
local mirror, serve = http_support.mirror, http_support.serve

local GZIP, ZLIB, RAW = 31, 15, -15

local function compress(text, format)
  local source = [[import sys, zlib
packer = zlib.compressobj(wbits=int(sys.argv[1]))
sys.stdout.buffer.write(packer.compress(sys.stdin.buffer.read()) + packer.flush())]]
  return weir.run({ "python3", "-c", source, format or GZIP }, { stdin = text, stdout = "capture" }).stdout
end

local function file_of(text, name)
  local path = fs.tempdir() .. "/" .. (name or "file")
  fs.write(path, text)
  return path
end

TestCompression = {}

function TestCompression.test_each_format_is_inflated_whether_it_is_streamed_or_not()
  local site, path, long = serve(), fs.tempdir() .. "/saved", ("x"):rep(2 << 16) -- it ends with a full piece
  for _, case in ipairs {
    { "gzip", compress(long), long },
    { "X-GZIP, aws-chunked", compress "one " .. compress "" .. compress "two", "one two" },
    { "deflate", compress("wrapped", ZLIB), "wrapped" },
    { "deflate", compress(long, RAW), long },
    { "gzip", "", "" },
    { "UTF-8", "plain", "plain" },
  } do
    local reply = { ["content-encoding"] = case[1] }
    lu.assertEquals(mirror(site, case[2], reply).body, case[3])
    mirror(site, case[2], reply, { save = path })
    lu.assertEquals(fs.read(path), case[3])
  end
  lu.assertEquals(http.head(site .. "/gzip?size=5").body, "")
end

function TestCompression.test_a_stream_that_is_cut_off_or_damaged_raises_and_leaves_no_file()
  local site, root, packed = serve(), fs.tempdir(), compress "some text"
  for _, case in ipairs {
    { "gzip", packed:sub(1, -2), "is cut off", true },
    { "gzip", packed .. packed:sub(1, 12), "is cut off", true },
    { "gzip", packed:sub(1, -9) .. "\0\0\0\0" .. packed:sub(-4), "incorrect data check", false },
    { "gzip", "plain text", "is damaged", false },
    { "br", "anything", "encoded as 'br'", false },
    { "gzip, gzip", compress(packed), "cannot inflate", false },
  } do
    for _, options in ipairs { {}, { save = root .. "/file" } } do
      local err = raises("io", mirror, site, case[2], { ["content-encoding"] = case[1] }, options)
      lu.assertStrContains(err.message, case[3])
      lu.assertEquals(err.retryable, case[4])
    end
  end
  lu.assertTrue(raises("io", http.get, site .. "/broken?how=gzip").retryable)
  lu.assertEquals(fs.list(root), {})
end

function TestCompression.test_max_body_counts_what_is_inflated()
  local site, reply = serve(), { ["content-encoding"] = "gzip" }
  lu.assertEquals(mirror(site, compress "hello", reply, { max_body = 5 }).body, "hello")
  raises("memory", mirror, site, compress "hello", reply, { max_body = 4 })
  raises("memory", mirror, site, "hello", {}, { max_body = 4 })
  local source = [[local got = 0
    weir.http.get("SITE/gzip?size=80000000", { on_data = function(piece) got = got + #piece end }) print(got)]]
  command.expect(command.script(source:gsub("SITE", site) .. "", "--memory", "4M"), 0, "80000000\n")
end

function TestCompression.test_what_is_asked_for()
  local site, packed = serve(), compress "text"
  local function asked(headers)
    return http.get(site .. "/echo", { headers = headers }):json().headers["accept-encoding"]
  end
  lu.assertEquals({
    asked {},
    asked { range = "bytes=1-" },
    asked { ["accept-encoding"] = "gzip" },
    asked { ["accept-encoding"] = "br" },
  }, { "gzip, deflate", "identity", "gzip", "gzip, deflate" })
  local as_it_is = { headers = { ["accept-encoding"] = "identity" } }
  lu.assertEquals(mirror(site, packed, { ["content-encoding"] = "gzip" }, as_it_is).body, packed)
  lu.assertEquals(mirror(site, packed:sub(3), { ["content-encoding"] = "gzip", code = 206 }).body, packed:sub(3))
end

TestEvents = {}

local function listen(site, text, reply, options)
  local events = {}
  options = options or {}
  function options.on_event(event) table.insert(events, event) end
  mirror(site, text, reply or { ["content-type"] = "text/event-stream; charset=utf-8" }, options)
  return events
end

local STREAM = "\xEF\xBB\xBFdata: a\ndata:  b\r\n\r\n: note\revent: end\rid: 7\rdata\r\r"
  .. "event: empty\n\nid: a\0b\nretry: 5\ndata:c:d\n\nid\ndata: e\n\n"
local EVENTS = {
  { event = "message", data = "a\n b" },
  { event = "end", data = "", id = "7" },
  { event = "message", data = "c:d", id = "7" },
  { event = "message", data = "e" },
}

function TestEvents.test_they_come_from_plain_and_compressed_bodies()
  local site = serve()
  lu.assertEquals(listen(site, STREAM), EVENTS)
  lu.assertEquals(listen(site, compress(STREAM), { ["content-encoding"] = "gzip" }), EVENTS)
  lu.assertEquals({ listen(site, ": nothing\n"), listen(site, "", { code = 204 }) }, { {}, {} })
end

function TestEvents.test_pieces_may_be_cut_anywhere()
  local events = {}
  local parser = suite.private("weir.http.events").new(function(event) table.insert(events, event) end, 99)
  for byte in STREAM:gmatch "." do
    parser:feed(byte)
  end
  lu.assertEquals(events, EVENTS)
end

function TestEvents.test_what_is_cut_off_too_long_or_no_events_raises()
  local site = serve()
  lu.assertTrue(raises("io", listen, site, "data: a\n\ndata: b\n").retryable)
  lu.assertTrue(raises("io", listen, site, "data: a\n\nda").retryable)
  lu.assertStrContains(raises("parse", listen, site, "{}", { ["content-type"] = "application/json" }).message, "/json")
  lu.assertEquals(raises("http", listen, site, "data: a\n\n", { code = 400 }).response.body, "data: a\n\n")
  local endless = { on_event = error }
  lu.assertStrContains(raises("memory", http.get, site .. "/gzip?size=70000000", endless).message, "an event is longer")
  refuses("bad on_event", http.get, site, { on_event = 1 })
end

function TestEvents.test_what_came_before_a_failure_is_handed_over()
  local pieces = {}
  raises("io", http.get, serve() .. "/broken?how=cut", { on_data = function(piece) table.insert(pieces, piece) end })
  lu.assertEquals(table.concat(pieces), "some")
end

TestUploads = {}

function TestUploads.test_a_multipart_form_has_its_values_and_then_its_files()
  local site, path = serve(), file_of("a\0b\r\n--", 'odd"name.txt')
  local form = {
    a = { { file = path }, { file = file_of "", filename = "other.png", type = "image/png" } },
    ['b"\r\n'] = "text",
    c = { 0.1 + 0.2, true, "" },
  }
  local expected = {
    { name = "b%22%0D%0A", text = "text" },
    { name = "c", text = "0.30000000000000004" },
    { name = "c", text = "true" },
    { name = "c", text = "" },
    { name = "a", text = "a\0b\r\n--", filename = "odd%22name.txt", type = "application/octet-stream" },
    { name = "a", text = "", filename = "other.png", type = "image/png" },
  }
  lu.assertEquals(http.post(site .. "/parts", { multipart = form }):json(), expected)
  local api = http.client { base = site, headers = { ["content-type"] = "application/json" } }
  lu.assertEquals(api:put("status?code=307&to=/parts", { multipart = form }):json(), expected)
  lu.assertEquals(
    raises("io", http.post, site, { multipart = { a = { file = path }, b = { file = "/absent" } } }).path,
    "/absent"
  )
  refuses("bad multipart type", http.post, site, { multipart = { a = { file = path, type = "a\r\nb: c" } } })
  refuses("{ file = path } by name", http.post, site, { multipart = { a = { path = path } } })
  refuses("only one of", http.post, site, { multipart = {}, json = 1 })
end

function TestUploads.test_the_files_of_a_form_are_streamed()
  local path = file_of ""
  weir.run { "truncate", "-s", "30M", path }
  local source = "print(weir.http.post(%q, { multipart = { a = { file = %q } } }):json().size >> 20)"
  command.expect(command.script(source:format(serve() .. "/echo", path), "--memory", "4M"), 0, "30\n")
end

-- Once a request has begun it gives the file another size, and then prints how much of a body came beyond the promise.
local RESIZER = [[
import os, re, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
client = listener.accept()[0]
reader, head = client.makefile("rb"), b""
while not head.endswith(b"\r\n\r\n"): head += reader.readline()
os.truncate(sys.argv[1], int(sys.argv[2]))
reader.read(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
client.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
print(len(reader.read()), flush=True)
]]

function TestUploads.test_a_file_that_grows_is_sent_as_it_was_and_one_that_shrinks_raises()
  local path = file_of ""
  for _, options in ipairs { { body = { file = path } }, { multipart = { a = { file = path } } } } do
    weir.run { "truncate", "-s", 30000001, path }
    local growing <close> = command.launch { "python3", "-c", RESIZER, path, 31000000 }
    lu.assertEquals(http.put("http://127.0.0.1:" .. growing:next_line(), options).status, 204)
    growing:expect "0"
    local shrinking <close> = command.launch { "python3", "-c", RESIZER, path, 5 }
    local err = raises("io", http.put, "http://127.0.0.1:" .. shrinking:next_line(), options)
    lu.assertStrContains(err.message, ("cannot read '%s': it has shrunk"):format(path))
  end
end

suite.run()

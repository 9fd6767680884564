-- Makes a self-signed certificate for 127.0.0.1, and returns its path and its key's.
local weir = require "weir"

return function()
  local directory = weir.fs.tempdir()
  local certificate, key = directory .. "/certificate", directory .. "/key"
  -- stylua: ignore
  weir.run({
    "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test",
    "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key,
  }, { stderr = "discard" })
  return certificate, key
end

-- Converts documents for as long as standard input is open.
-- Request: "FROM TO BYTES\n", then the text. Reply: "ok BYTES\n" or "error BYTES\n", then the text.

local function convert(text, from, to)
  -- The widths that nbsphinx's two calls to pandoc end up with.
  return pandoc.write(pandoc.read(text, from, { columns = 72 }), to, { columns = 500 })
end

io.stdout:write(tostring(PANDOC_VERSION), "\n")
io.stdout:flush()
for request in io.stdin:lines() do
  local from, to, size = request:match("^(%S+) (%S+) (%d+)$")
  local text = tonumber(size) > 0 and io.stdin:read(tonumber(size)) or ""
  local ok, result = pcall(convert, text, from, to)
  result = tostring(result)
  io.stdout:write(ok and "ok " or "error ", #result, "\n", result)
  io.stdout:flush()
end
os.exit(0)

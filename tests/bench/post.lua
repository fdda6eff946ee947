-- For wrk: posts the file that the first argument names, with the second as its type, and prints
-- one line of JSON at the end.
-- The third is a pause between requests, in milliseconds.
-- A fourth adds the mean of each stage of Server-Timing, which slows wrk down.
local threads = {}

function setup(thread)
    table.insert(threads, thread)
end

function init(arguments)
    local file = assert(io.open(arguments[1], "rb"))
    wrk.method, wrk.body = "POST", file:read("*a")
    wrk.headers["Content-Type"] = arguments[2]
    file:close()
    stages = {}
    local pause = tonumber(arguments[3])
    if pause > 0 then
        delay = function()
            return pause
        end
    end
    if arguments[4] then
        response = function(_, headers)
            for name, duration in (headers["Server-Timing"] or ""):gmatch("(%a+);dur=([%d.]+)") do
                stages[name] = (stages[name] or 0) + duration
            end
        end
    end
end

function done(summary, latency)
    local failed = 0
    for _, count in pairs(summary.errors) do
        failed = failed + count
    end
    io.write(('{"count":%d,"failed":%d,"refused":%d,"rate":%f,"p50":%f,"p99":%f'):format(
        summary.requests, failed, summary.errors.status,
        1e6 * summary.requests / summary.duration,
        latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
    for _, name in ipairs({ "queue", "decode", "run", "encode" }) do
        local sum = 0
        for _, thread in ipairs(threads) do
            sum = sum + (thread:get("stages")[name] or 0)
        end
        io.write((',"%s":%f'):format(name, sum / math.max(summary.requests, 1)))
    end
    io.write("}\n")
end

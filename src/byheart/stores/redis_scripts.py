"""The Redis format, as scripts: each runs whole, with nothing in between.

head      hash: seq, epoch, format
epochs    sorted set: epoch by its first number
order     sorted set: id by the number of its latest change
labels    hash: id to "revision TAB kind TAB space"
records   hash: id to the packed record
"""

KEYS = ("head", "epochs", "order", "labels", "records")

_NAMES = f"local {', '.join(KEYS)} = unpack(KEYS)"
# With this first line, a server that is out of memory refuses a script before its first write.
_WRITING = f"#!lua\n{_NAMES}"

SET_UP = f"""{_WRITING}
local epoch, format = unpack(ARGV)
if redis.call('EXISTS', unpack(KEYS)) == 0 then
    redis.call('HSET', head, 'seq', 0, 'epoch', epoch, 'format', format)
    redis.call('ZADD', epochs, 0, epoch)
end
"""

WRITE = f"""{_WRITING}
local known_format, written, new_epoch = unpack(ARGV, 1, 3)
local seq, epoch, format = unpack(redis.call('HMGET', head, 'seq', 'epoch', 'format'))
if not seq then return {{'missing'}} end
if tonumber(format) > tonumber(known_format) then return {{'head', seq, epoch, format}} end

local wanted = {{}}
for at = 4, #ARGV, 7 do
    local id, _, _, revision, parent, or_parent = unpack(ARGV, at, at + 5)
    local stored = string.match(redis.call('HGET', labels, id) or '', '[^\\t]*')
    if stored ~= revision then
        if stored ~= parent and stored ~= or_parent then return {{'conflict', id}} end
        table.insert(wanted, at)
    end
end

-- Also when all is stored: WAITAOF then covers an earlier try that was not yet on disk.
local last = redis.call('HINCRBY', head, 'seq', #wanted)
if #wanted == 0 then return {{'stored'}} end
if written ~= seq .. ':' .. epoch then
    epoch = new_epoch
    redis.call('HSET', head, 'epoch', epoch)
    redis.call('ZADD', epochs, seq + 1, epoch)
end
for number, at in ipairs(wanted) do
    local id, kind, space, revision, _, _, data = unpack(ARGV, at, at + 6)
    redis.call('HSET', records, id, data)
    redis.call('HSET', labels, id, revision .. '\\t' .. kind .. '\\t' .. space)
    redis.call('ZADD', order, seq + number, id)
end
return {{'head', last, epoch, format}}
"""

# It looks at a bounded number of records, since the server does nothing else meanwhile.
SCAN = f"""#!lua flags=no-writes
{_NAMES}
local after, till, limit, bytes, any_space, wanted_space = unpack(ARGV, 1, 6)
limit, bytes = tonumber(limit), tonumber(bytes)
local kinds = {{}}
for at = 7, #ARGV do kinds[ARGV[at]] = true end

local step, found = 2000, {{}}
local listed = redis.call(
    'ZRANGE', order, '(' .. after, till, 'BYSCORE', 'LIMIT', 0, step, 'WITHSCORES')
for at = 1, #listed, 2 do
    local kind, space = string.match(redis.call('HGET', labels, listed[at]), '\\t(.*)\\t(.*)')
    if (any_space == '1' or space == wanted_space) and (#ARGV == 6 or kinds[kind]) then
        table.insert(found, redis.call('HGET', records, listed[at]))
        bytes = bytes - #found[#found]
        if #found == limit or bytes <= 0 then return {{found, listed[at + 1]}} end
    end
end
return {{found, #listed == 2 * step and listed[#listed] or till}}
"""

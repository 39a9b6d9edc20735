-- The format of doc/wire.md, as tables. There are no bit operators in the dissector, since they
-- differ among the versions of Lua that Wireshark is built with.

local wire = {}

wire.LINK, wire.HELLO, wire.WELCOME, wire.REFUSE, wire.BYE = 0xb0, 0xb1, 0xb3, 0xb4, 0xb6
wire.PACKET_NAMES = {
	[0xb0] = "LINK", [0xb1] = "HELLO", [0xb2] = "COOKIE", [0xb3] = "WELCOME", [0xb4] = "REFUSE",
	[0xb5] = "RESET", [0xb6] = "BYE", [0xb7] = "ROLL_CALL", [0xb8] = "ALL_PRESENT",
}
wire.HEAD_BYTES, wire.CLEAR_BYTES, wire.TAG_BYTES, wire.KEY_BYTES = 24, 12, 16, 32
wire.GREETING_BYTES, wire.KEYED_GREETING_BYTES, wire.SEALED_NOTICE_BYTES = 392, 488, 64
wire.TRIAL, wire.VERDICT, wire.RANGES_MAX = 0x3e, 0x3f, 32
wire.FIRST_NUMBER, wire.FIRST_OFFSET, wire.WRAP = 0xfffffff0, 0xfffffc00, 0x100000000
wire.STREAM_WINDOW = 0x200000
wire.WORDS_MAX, wire.BODY_MAX, wire.FIRST_OPTIONAL, wire.FLOW_OF_REPLIES = 15, 8960, 0x80, 0xffffffff

wire.REFUSALS = {
	"not listening", "too many peers", "still up", "it is this node", "a key is needed",
	"it has no key", "wrong key", "no version in common",
}
wire.FAREWELLS = { [0] = "closed", "silence", "the path is too narrow", "a link is stuck" }
wire.FAILURES = {
	"failed by the handler", "not answered", "expired", "no such endpoint", "peer lost",
	"closing", "too large", "no memory", "not started", "token unset", "another token",
	"no token", "too many watches",
}

---@class Layout
---@field name string
---@field argument string? The field of the head's argument.
---@field words string[]? The fields of the words that it must have.
---@field more string[]? And of those that it may have.
---@field body string? The field of its body.

---@type table<integer, Layout>
wire.FRAMES = {
	{ name = "TELL", argument = "type", body = "body" },
	{ name = "ASK", argument = "type", words = { "ask_id" }, body = "body" },
	{ name = "REPLY", words = { "ask_id" }, body = "body" },
	{ name = "FAILURE", argument = "failure", words = { "ask_id", "code", "may_have_run" },
	  body = "text" },
	{ name = "SELECT", argument = "flow", words = { "sender", "origin", "timeout" },
	  more = { "deadline", "token_high", "token_low" } },
	{ name = "BEGIN", argument = "type", words = { "ask_id", "total" } },
	{ name = "BEGIN_REPLY", words = { "ask_id", "total" } },
	{ name = "PIECE", argument = "flow", body = "body" },
	{ name = "OPEN", argument = "flow", words = { "serial", "endpoint" } },
	{ name = "WANT", argument = "flow", words = { "spent", "need" } },
	{ name = "CLOSE", argument = "flow" },
	{ name = "GRANT", argument = "flow", words = { "serial", "limit" } },
	{ name = "RECALL", argument = "flow", words = { "serial" } },
	{ name = "GONE", argument = "flow", words = { "serial" }, more = { "closing" } },
	{ name = "FLUSH", words = { "ask_id" } },
	{ name = "LOOKUP", words = { "ask_id" }, body = "endpoint_name" },
	{ name = "WATCH", words = { "ask_id", "serial", "endpoint", "watcher" } },
	{ name = "UNWATCH", words = { "serial" } },
	{ name = "CLOCK", words = { "ask_id" } },
}
---@type Layout
wire.OPTIONAL_FRAME = { name = "OPTIONAL", argument = "argument", body = "body" }
wire.ANSWERS = { REPLY = true, FAILURE = true, BEGIN_REPLY = true }
wire.MESSAGES = { TELL = true, ASK = true, BEGIN = true }

---How far `left` is ahead of `right`, among numbers that wrap.
---@param left integer
---@param right integer
---@return integer
function wire.distance(left, right)
	return (left - right + 0x80000000) % wire.WRAP - 0x80000000
end

---@param bytes string
---@param at integer Counts from 0, as everywhere here.
---@param size integer At most 4.
---@return integer
local function number_at(bytes, at, size)
	local value = 0
	for i = at + size, at + 1, -1 do
		value = value * 256 + bytes:byte(i)
	end
	return value
end

---@class Head
---@field layout Layout
---@field words integer
---@field size integer
---@field argument integer
---@field length integer Of the whole frame, with its padding.

---@param bytes string With at least 8 at `at`.
---@param at integer
---@return Head? head Nothing, if a node would refuse the frame.
function wire.head_at(bytes, at)
	local kind, words = bytes:byte(at + 1, at + 2)
	local size = number_at(bytes, at + 2, 2)
	local layout = kind >= wire.FIRST_OPTIONAL and wire.OPTIONAL_FRAME or wire.FRAMES[kind]
	if not layout or words < #(layout.words or {}) or words > wire.WORDS_MAX or size > wire.BODY_MAX then
		return nil
	end
	return { layout = layout, words = words, size = size, argument = number_at(bytes, at + 4, 4),
	         length = 8 + 8 * words + size + (-size) % 8 }
end

return wire

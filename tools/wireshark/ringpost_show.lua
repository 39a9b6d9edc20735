-- The fields and notes that filters can name, and the ways to add them that all parts share.

local wire = require("ringpost_wire")

local show = {}

local FRAME_NAMES = {}
for kind, layout in pairs(wire.FRAMES) do
	FRAME_NAMES[kind] = layout.name
end

local fields = {}
for _, row in ipairs({
	-- The name in filters, the type, the label, and what else ProtoField takes.
	{ "kind", "uint8", "Kind", base.HEX, wire.PACKET_NAMES },
	{ "version", "uint8", "Version" },
	{ "to_core", "uint8", "To core" },
	{ "from_core", "uint8", "From core" },
	{ "to_id", "uint32", "To id", base.HEX },
	{ "from_id", "uint32", "From id", base.HEX },
	{ "replaces_id", "uint32", "Replaces id", base.HEX },
	{ "cookie", "uint64", "Cookie", base.HEX },
	{ "refusal", "uint8", "Refusal", base.DEC, wire.REFUSALS },
	{ "peers_max", "uint32", "Limit on peers" },
	{ "farewell", "uint8", "Reason", base.DEC, wire.FAREWELLS },
	{ "suite", "uint8", "Suite", base.DEC, { [0] = "no key", "Noise NNpsk0" } },
	{ "node_id", "uint64", "Node id", base.HEX },
	{ "message_max", "uint32", "Largest message" },
	{ "datagram_max", "uint32", "Largest datagram" },
	{ "node_name", "string", "Node name" },
	{ "node_address", "string", "Node address" },
	{ "extension", "bytes", "Bytes of a later version" },
	{ "ephemeral", "bytes", "Ephemeral key" },
	{ "nonce", "uint64", "Nonce" },
	{ "encrypted", "bytes", "Encrypted" },
	{ "tag", "bytes", "Tag" },
	{ "flags", "uint8", "Flags", base.HEX },
	{ "ping", "bool", "Ping", 8, nil, 0x80 },
	{ "congested", "bool", "Congestion echo", 8, nil, 0x40 },
	{ "ranges", "uint8", "Ranges", base.DEC, nil, 0x3f },
	{ "number", "uint32", "Number", base.HEX },
	{ "relative_number", "uint32", "Number, from the first" },
	{ "offset", "uint32", "Offset", base.HEX },
	{ "relative_offset", "uint32", "Offset, from the first" },
	{ "acked_number", "uint32", "Acknowledged number", base.HEX },
	{ "acked_offset", "uint32", "Acknowledged offset", base.HEX },
	{ "range_start", "uint32", "Range start", base.HEX },
	{ "range_end", "uint32", "Range end", base.HEX },
	{ "trial_size", "uint32", "Size tried" },
	{ "trial_number", "uint32", "Highest trial", base.HEX },
	{ "stream", "bytes", "Stream bytes" },
	{ "frame", "uint8", "Frame", base.DEC, FRAME_NAMES },
	{ "words", "uint8", "Words" },
	{ "size", "uint16", "Size" },
	{ "argument", "uint32", "Argument" },
	{ "word", "uint64", "Word of a later version", base.HEX },
	{ "type", "uint32", "Type" },
	{ "flow", "uint32", "Flow" },
	{ "ask_id", "uint64", "Ask id", base.HEX },
	{ "body", "bytes", "Body" },
	{ "failure", "uint32", "Failure", base.DEC, wire.FAILURES },
	{ "code", "int32", "Code" },
	{ "may_have_run", "uint64", "May have run" },
	{ "text", "string", "Text" },
	{ "sender", "uint64", "Sender", base.HEX },
	{ "origin", "uint64", "Origin node", base.HEX },
	{ "timeout", "uint64", "Timeout, in ns" },
	{ "deadline", "uint64", "Deadline, in ns" },
	{ "token_high", "uint64", "Token, high half", base.HEX },
	{ "token_low", "uint64", "Token, low half", base.HEX },
	{ "origin_ip", "ipv6", "Origin address" },
	{ "origin_port", "uint16", "Origin port" },
	{ "total", "uint64", "Size in all" },
	{ "serial", "uint64", "Serial", base.HEX },
	{ "endpoint", "uint64", "Endpoint id", base.HEX },
	{ "watcher", "uint64", "Watcher id", base.HEX },
	{ "generation", "uint32", "Generation" },
	{ "slot", "uint32", "Slot" },
	{ "core", "uint8", "Core" },
	{ "fenced", "uint8", "Fenced" },
	{ "spent", "uint64", "Credit spent" },
	{ "need", "uint64", "Credit needed" },
	{ "limit", "uint64", "Credit limit" },
	{ "closing", "uint64", "Closing" },
	{ "endpoint_name", "string", "Endpoint name" },
	{ "interface", "string", "Interface" },
	{ "interface_version", "uint32", "Interface version" },
	{ "clock", "uint64", "Clock, in ns" },
	{ "begun_in", "framenum", "Begun in" },
	{ "asked_in", "framenum", "Asked in" },
	{ "answered_in", "framenum", "Answered in" },
	{ "answer_time", "double", "Seconds since the ask" },
}) do
	local name, make, label = "ringpost." .. row[1], ProtoField[row[2]], row[3]
	fields[row[1]] = row[4] and make(name, label, row[4], row[5], row[6]) or make(name, label)
end

local notes = {}
for _, row in ipairs({
	{ "malformed", "Malformed", "MALFORMED", "ERROR" },
	{ "resent", "Stream bytes that were seen before", "SEQUENCE", "NOTE" },
	{ "early", "Stream bytes beyond a gap", "SEQUENCE", "NOTE" },
	{ "unframed", "The capture lacks the start of the frame that is under way", "UNDECODED", "NOTE" },
	{ "guessed", "After missing bytes, a frame is taken to start here", "SEQUENCE", "NOTE" },
	{ "cut", "The capture kept only the start of this datagram", "UNDECODED", "NOTE" },
}) do
	notes[row[1]] = ProtoExpert.new("ringpost." .. row[1], row[2], expert.group[row[3]],
	                                expert.severity[row[4]])
end

show.fields, show.notes = fields, notes

---A peer's text, with nothing in it that could drive a terminal.
---@param range TvbRange
---@return string
function show.text_of(range)
	return (range:string(ENC_UTF_8):gsub("%z.*", ""):gsub("[\1-\31\127]", "?")
	             :gsub("\194[\128-\159]", "?"))
end

---@param tree TreeItem
---@param name string A key of `fields`.
---@param value any
function show.derived(tree, name, value)
	tree:add(fields[name], value):set_generated()
end

---@param tree TreeItem
---@param fault string
---@return string
function show.fault(tree, fault)
	tree:add_proto_expert_info(notes.malformed, "Malformed: " .. fault)
	return "[malformed]"
end

---@param tree TreeItem
---@param tvb Tvb
---@param at integer Where the encrypted bytes start.
---@return string
function show.sealed(tree, tvb, at)
	local tag_at = tvb:len() - wire.TAG_BYTES
	if tag_at > at then
		tree:add(fields.encrypted, tvb(at, tag_at - at))
	end
	tree:add(fields.tag, tvb(tag_at, wire.TAG_BYTES))
	return "keyed"
end

return show

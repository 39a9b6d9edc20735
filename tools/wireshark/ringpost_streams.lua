-- Following each link's stream through resends, reordering and gaps, and cutting it into frames.
-- This runs only on Wireshark's first pass, in the order of the capture, and shows nothing.

local wire = require("ringpost_wire")

local streams = {}

---@class Ask
---@field packet integer
---@field time number
---@field name string Of its frame.
---@field body string? Of a LOOKUP.
---@field answered_in integer?

---@class Frame
---@field head Head
---@field at integer? Where it is in the packet's stream bytes, if all of it is there.
---@field bytes string? Otherwise, all of it.
---@field begun_in integer?
---@field flow integer? The one selected, for a message.
---@field endpoint_name string? Of that flow, as it was looked up.
---@field ask Ask? The one that it makes or answers.

---@class Finding What the first pass learnt of a packet.
---@field frames Frame[]
---@field is_keyed boolean?
---@field note string? A key of `notes`.
---@field is_unfinished boolean? Its last frame ends in a later packet.

---@class Segment
---@field offset integer
---@field bytes string
---@field packet integer

---@class Stream One direction of a link.
---@field next integer? The offset of the first byte that has not been taken.
---@field acked integer? The receiver's own such offset.
---@field is_framed boolean? Whether `held` is known to start with a frame.
---@field is_guessed boolean?
---@field held string The part of a frame that has come.
---@field held_since integer?
---@field early Segment[] Beyond a gap, in rising order.
---@field flow integer?
---@field flow_names table<integer, string>
---@field asks table<string, Ask>

---@class Side What is known of the packets that go to one id of a peering.
---@field is_keyed boolean?
---@field other Side?
---@field streams table<integer, Stream>
---@field names table<string, string> Of the receiver's endpoints, by id.

---@type table<integer, Side>, table<string, Side>
local sides, sides_by_path

function streams.forget()
	sides, sides_by_path = {}, {}
end

---@param id integer
---@return Side?
function streams.known_side(id)
	return sides[id]
end

---@param id integer
---@return Side
function streams.side_of(id)
	sides[id] = sides[id] or { streams = {}, names = {} }
	return sides[id]
end

---@param side Side
---@param from_core integer
---@param to_core integer
---@return Stream
function streams.stream_of(side, from_core, to_core)
	local key = 256 * from_core + to_core
	side.streams[key] = side.streams[key] or { held = "", early = {}, flow_names = {}, asks = {} }
	return side.streams[key]
end

---For a WELCOME, which may be a repeat, or may give a new use to an old id.
---@param dialler_id integer
---@param responder_id integer
---@param is_keyed boolean
function streams.start_peering(dialler_id, responder_id, is_keyed)
	if streams.side_of(dialler_id).other ~= streams.side_of(responder_id) then
		sides[dialler_id], sides[responder_id] = nil, nil
	end
	local dialler, responder = streams.side_of(dialler_id), streams.side_of(responder_id)
	dialler.other, responder.other = responder, dialler
	dialler.is_keyed, responder.is_keyed = is_keyed, is_keyed
end

---With no handshake in the capture, the two sides of a peering are paired by their addresses.
---@param side Side
---@param pinfo Pinfo
function streams.pair_by_path(side, pinfo)
	local from = tostring(pinfo.src) .. " " .. pinfo.src_port
	local to = tostring(pinfo.dst) .. " " .. pinfo.dst_port
	local other = sides_by_path[to .. " " .. from]
	sides_by_path[from .. " " .. to] = side
	if other and not other.other then
		side.other, other.other = other, side
	end
end

---@class Arrival The packet that is being followed.
---@field packet integer
---@field time number
---@field side Side
---@field stream Stream
---@field reverse Stream?
---@field finding Finding

---@param arrival Arrival
---@param frame Frame
---@param id string
---@param body string
local function match_answer(arrival, frame, id, body)
	local ask = arrival.reverse and arrival.reverse.asks[id]
	if not ask then
		return
	end
	arrival.reverse.asks[id] = nil
	frame.ask, ask.answered_in = ask, arrival.packet
	if ask.name == "LOOKUP" and frame.head.layout.name == "REPLY" then
		arrival.side.other.names[body:sub(1, 8)] = ask.body
	end
end

---Ties a frame to its flow and its ask.
---@param arrival Arrival
---@param frame Frame
---@param bytes string
local function remember(arrival, frame, bytes)
	local stream, head, name = arrival.stream, frame.head, frame.head.layout.name
	local id = (head.layout.words or {})[1] == "ask_id" and bytes:sub(9, 16)
	local body = bytes:sub(9 + 8 * head.words, 8 + 8 * head.words + head.size)
	if name == "SELECT" then
		stream.flow = head.argument
	elseif name == "OPEN" then
		stream.flow_names[head.argument] = arrival.side.names[bytes:sub(17, 24)]
	elseif wire.MESSAGES[name] then
		frame.flow, frame.endpoint_name = stream.flow, stream.flow_names[stream.flow]
	end
	if wire.ANSWERS[name] then
		match_answer(arrival, frame, id, body)
	elseif id and id:find("[^%z]") then
		frame.ask = { packet = arrival.packet, time = arrival.time, name = name,
		              body = name == "LOOKUP" and body or nil }
		stream.asks[id] = frame.ask
	end
end

---Whether these bytes are frames just as this version writes them, but for the end of the last.
---@param bytes string
---@return boolean
local function looks_framed(bytes)
	local at = 0
	while at < #bytes do
		local head = wire.head_at(bytes, at)
		if not head or head.layout == wire.OPTIONAL_FRAME or (head.size > 0 and not head.layout.body) or
		   (head.words > #(head.layout.words or {}) and not head.layout.more) then
			return false
		end
		at = at + head.length
	end
	return true
end

---@param stream Stream
local function lose_framing(stream)
	stream.is_framed, stream.held, stream.flow = false, "", nil
end

---@param arrival Arrival
---@param bytes string The stream's next.
---@param packet integer Which carried them.
---@param skipped integer How many came before them there.
local function cut_frames(arrival, bytes, packet, skipped)
	local stream, finding = arrival.stream, arrival.finding
	local held, at = #stream.held, 0
	bytes = stream.held .. bytes
	while at < #bytes do
		local head = wire.head_at(bytes, at)
		if not head then
			finding.note = stream.is_guessed and "unframed" or "malformed"
			return lose_framing(stream)
		elseif at + head.length > #bytes then
			break
		end
		local frame, whole = { head = head }, bytes:sub(at + 1, at + head.length)
		if at >= held and packet == arrival.packet then
			frame.at = at - held + skipped
		else
			frame.bytes, frame.begun_in = whole, at < held and stream.held_since or packet
		end
		remember(arrival, frame, whole)
		table.insert(finding.frames, frame)
		at = at + head.length
	end
	stream.held = bytes:sub(at + 1)
	stream.held_since = at < held and stream.held_since or packet
	finding.is_unfinished = at < #bytes
end

---@param arrival Arrival
---@param segment Segment It starts no later than `next`.
local function take(arrival, segment)
	local stream = arrival.stream
	local skipped = wire.distance(stream.next, segment.offset)
	if skipped >= #segment.bytes then
		return
	end
	local bytes = segment.bytes:sub(skipped + 1)
	stream.next = (stream.next + #bytes) % wire.WRAP
	if not stream.is_framed then
		stream.is_framed, stream.is_guessed = looks_framed(bytes), true
		arrival.finding.note = stream.is_framed and "guessed" or "unframed"
	end
	if stream.is_framed then
		cut_frames(arrival, bytes, segment.packet, skipped)
	end
end

---Whether the gap before the early bytes is the capture's, and so will never be filled.
---@param stream Stream
---@return boolean
local function gap_is_final(stream)
	return (stream.acked ~= nil and wire.distance(stream.acked, stream.next) > 0) or
	       wire.distance(stream.early[#stream.early].offset, stream.next) > wire.STREAM_WINDOW
end

---@param arrival Arrival
---@param segment Segment
function streams.follow(arrival, segment)
	local stream, early = arrival.stream, arrival.stream.early
	if not stream.next then
		stream.is_framed = arrival.side.is_keyed == false or segment.offset == wire.FIRST_OFFSET
		stream.next = stream.is_framed and wire.FIRST_OFFSET or segment.offset
	end
	local ahead = wire.distance(segment.offset, stream.next)
	arrival.finding.note = ahead < 0 and "resent" or ahead > 0 and "early" or nil
	local place = #early + 1
	while place > 1 and wire.distance(early[place - 1].offset, segment.offset) > 0 do
		place = place - 1
	end
	table.insert(early, place, segment)
	while early[1] do
		if wire.distance(early[1].offset, stream.next) > 0 then
			if not gap_is_final(stream) then
				return
			end
			lose_framing(stream)
			stream.next = early[1].offset
		end
		take(arrival, table.remove(early, 1))
	end
end

return streams

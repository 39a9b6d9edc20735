-- Showing LINK datagrams. An add_ function that returns a string returns it for the Info column.

local frames = require("ringpost_frames")
local show = require("ringpost_show")
local streams = require("ringpost_streams")
local wire = require("ringpost_wire")

local links = {}

local fields, notes = show.fields, show.notes

---@type table<integer, Finding> By packet number.
local findings

function links.forget()
	findings = {}
end

---Why a node would drop this LINK, if it is not keyed.
---@param tvb Tvb
---@return string?
function links.fault_of(tvb)
	local flags = tvb(1, 1):uint()
	local ranges = flags % 64
	if flags == wire.TRIAL or flags == wire.VERDICT then
		return nil
	elseif wire.HEAD_BYTES + 8 * ranges > tvb:len() then
		return "its ranges run past its end"
	elseif tvb(12, 1):uint() % 8 ~= 0 or tvb(20, 1):uint() % 8 ~= 0 then
		return "an offset is not a multiple of 8"
	end
	for at = wire.HEAD_BYTES, wire.HEAD_BYTES + 8 * ranges - 1, 8 do
		if wire.distance(tvb(at + 4, 4):le_uint(), tvb(at, 4):le_uint()) <= 0 then
			return "a range is empty or reversed"
		end
	end
	return nil
end

---Whether the parts of a LINK that a key leaves readable are right.
---@param tvb Tvb
---@return boolean
function links.has_shape(tvb)
	local flags = tvb(1, 1):uint()
	return tvb:reported_len() % 8 == 0 and
	       (flags % 64 <= wire.RANGES_MAX or flags == wire.TRIAL or flags == wire.VERDICT)
end

---With no handshake, a peering counts as keyed from its first packet that makes no sense in the clear.
---@param tvb Tvb
---@param pinfo Pinfo
---@return Finding
local function study_link(tvb, pinfo)
	local side, flags = streams.side_of(tvb(4, 4):le_uint()), tvb(1, 1):uint()
	local to_core, from_core, fault = tvb(2, 1):uint(), tvb(3, 1):uint(), links.fault_of(tvb)
	if not side.other then
		streams.pair_by_path(side, pinfo)
	end
	if side.is_keyed == nil and fault and tvb:len() >= wire.HEAD_BYTES + wire.TAG_BYTES then
		side.is_keyed = true
	end
	local finding = { frames = {}, is_keyed = side.is_keyed }
	if side.is_keyed or fault or flags == wire.TRIAL or flags == wire.VERDICT then
		return finding
	end
	local reverse = side.other and streams.stream_of(side.other, to_core, from_core)
	local at = wire.HEAD_BYTES + 8 * (flags % 64)
	if reverse then
		reverse.acked = tvb(20, 4):le_uint()
	end
	if at < tvb:len() then
		streams.follow({ packet = pinfo.number, time = pinfo.rel_ts, side = side, reverse = reverse,
		         stream = streams.stream_of(side, from_core, to_core), finding = finding },
		       { offset = tvb(12, 4):le_uint(), bytes = tvb:raw(at, tvb:len() - at),
		         packet = pinfo.number })
	end
	return finding
end

---@param tree TreeItem
---@param tvb Tvb
---@return string
local function add_link_head(tree, tvb)
	local flags, item = tvb(1, 1):uint(), tree:add(fields.flags, tvb(1, 1))
	local number = (tvb(8, 4):le_uint() - wire.FIRST_NUMBER) % wire.WRAP
	if flags == wire.TRIAL or flags == wire.VERDICT then
		item:append_text(flags == wire.TRIAL and " (trial)" or " (verdict)")
	else
		for _, name in ipairs({ "ping", "congested", "ranges" }) do
			item:add(fields[name], tvb(1, 1))
		end
	end
	tree:add(fields.to_core, tvb(2, 1))
	tree:add(fields.from_core, tvb(3, 1))
	tree:add_le(fields.to_id, tvb(4, 4))
	show.derived(tree:add_le(fields.number, tvb(8, 4)), "relative_number", number)
	return ("%d>%d #%d %s"):format(tvb(3, 1):uint(), tvb(2, 1):uint(), number,
	       flags == wire.TRIAL and "trial " or flags == wire.VERDICT and "verdict " or
	       flags >= 0x80 and "ping " or "")
end

---@param tree TreeItem
---@param tvb Tvb
---@param pinfo Pinfo
---@param finding Finding
---@return string
local function add_stream(tree, tvb, pinfo, finding)
	local stream_at = wire.HEAD_BYTES + 8 * (tvb(1, 1):uint() % 64)
	show.derived(tree:add_le(fields.offset, tvb(12, 4)), "relative_offset",
	            (tvb(12, 4):le_uint() - wire.FIRST_OFFSET) % wire.WRAP)
	tree:add_le(fields.acked_number, tvb(16, 4))
	tree:add_le(fields.acked_offset, tvb(20, 4))
	local fault = links.fault_of(tvb)
	if fault then
		return show.fault(tree, fault)
	end
	for at = wire.HEAD_BYTES, stream_at - 1, 8 do
		tree:add_le(fields.range_start, tvb(at, 4))
		tree:add_le(fields.range_end, tvb(at + 4, 4))
	end
	if stream_at == tvb:len() then
		return "ack"
	end
	tree:add(fields.stream, tvb(stream_at))
	for _, frame in ipairs(finding.frames) do
		frames.add(tree, pinfo, frame, tvb(stream_at))
	end
	if finding.note then
		tree:add_proto_expert_info(notes[finding.note])
	end
	return frames.summary_of(finding)
end

---@param tree TreeItem
---@param tvb Tvb
---@param pinfo Pinfo
---@return string
function links.add(tree, tvb, pinfo)
	local info, flags = add_link_head(tree, tvb), tvb(1, 1):uint()
	if not links.has_shape(tvb) then
		return info .. show.fault(tree, "its size or its flags are impossible")
	elseif tvb:len() < tvb:reported_len() then
		tree:add_proto_expert_info(notes.cut)
		return info .. "[cut]"
	end
	local finding = findings[pinfo.number] or study_link(tvb, pinfo)
	findings[pinfo.number] = finding
	if finding.is_keyed and tvb:len() < wire.HEAD_BYTES + wire.TAG_BYTES then
		return info .. show.fault(tree, "it has no room for its tag")
	elseif finding.is_keyed then
		return info .. show.sealed(tree, tvb, wire.CLEAR_BYTES)
	elseif flags == wire.TRIAL then
		show.derived(tree, "trial_size", tvb:len())
		return info .. tvb:len()
	elseif flags == wire.VERDICT then
		tree:add_le(fields.trial_size, tvb(12, 4))
		tree:add_le(fields.trial_number, tvb(16, 4))
		return info .. tvb(12, 4):le_uint()
	end
	return info .. add_stream(tree, tvb, pinfo, finding)
end

return links

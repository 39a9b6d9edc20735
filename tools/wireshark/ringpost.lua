-- A Wireshark dissector for ringpost. This file finds its datagrams and shows those of the handshake,
-- and it loads the others from its own folder.
--
--     tshark -X lua_script:ringpost.lua -r node.pcap

local links = require("ringpost_links")
local show = require("ringpost_show")
local streams = require("ringpost_streams")
local wire = require("ringpost_wire")

local fields, notes = show.fields, show.notes
local ringpost = Proto("ringpost", "ringpost")

ringpost.fields, ringpost.experts = fields, notes

function ringpost.init()
	streams.forget()
	links.forget()
end

---@param tree TreeItem
---@param tvb Tvb
---@param at integer Where this version's layout ends.
local function add_extension(tree, tvb, at)
	if tvb:len() > at then
		tree:add(fields.extension, tvb(at))
	end
end

---@param tree TreeItem
---@param tvb Tvb
---@return string
local function add_greeting(tree, tvb)
	local is_keyed = tvb(3, 1):uint() ~= 0
	if tvb(3, 1):uint() > 1 then
		add_extension(tree, tvb, wire.HEAD_BYTES)
		return "of another suite"
	elseif is_keyed and tvb:len() == wire.HEAD_BYTES and tvb(0, 1):uint() == wire.HELLO then
		return "keyed"
	elseif tvb:len() < (is_keyed and wire.KEYED_GREETING_BYTES or wire.GREETING_BYTES) then
		return show.fault(tree, "it is too short for a greeting")
	elseif is_keyed then
		tree:add(fields.ephemeral, tvb(wire.HEAD_BYTES, wire.KEY_BYTES))
		return show.sealed(tree, tvb, wire.HEAD_BYTES + wire.KEY_BYTES)
	end
	tree:add_le(fields.node_id, tvb(24, 8))
	tree:add_le(fields.message_max, tvb(32, 4))
	tree:add_le(fields.datagram_max, tvb(36, 4))
	tree:add(fields.node_name, tvb(40, 64), show.text_of(tvb(40, 64)))
	tree:add(fields.node_address, tvb(104, 288), show.text_of(tvb(104, 288)))
	add_extension(tree, tvb, wire.GREETING_BYTES)
	return "from " .. show.text_of(tvb(40, 64))
end

---@param tree TreeItem
---@param tvb Tvb
---@param is_sealed boolean
local function add_notice_head(tree, tvb, is_sealed)
	local kind = tvb(0, 1):uint()
	local third = ({ [wire.HELLO] = "suite", [wire.WELCOME] = "suite", [wire.REFUSE] = "refusal",
	                 [wire.BYE] = "farewell" })[kind]
	local is_full = kind == wire.REFUSE and tvb(3, 1):uint() == 2
	tree:add(fields.version, tvb(1, 1))
	tree:add(fields.to_core, tvb(2, 1))
	if third and not is_sealed then
		tree:add(fields[third], tvb(3, 1))
	end
	tree:add_le(fields.to_id, tvb(4, 4))
	tree:add_le(fields.from_id, tvb(8, 4))
	tree:add_le(is_full and fields.peers_max or fields.replaces_id, tvb(12, 4))
	tree:add_le(is_sealed and fields.nonce or fields.cookie, tvb(16, 8))
end

---@param tree TreeItem
---@param tvb Tvb
---@param pinfo Pinfo
---@return string
local function add_notice(tree, tvb, pinfo)
	local kind, third, size = tvb(0, 1):uint(), tvb(3, 1):uint(), tvb:reported_len()
	local is_sealed = kind >= wire.BYE and size == wire.SEALED_NOTICE_BYTES and
	                  (streams.known_side(tvb(4, 4):le_uint()) or {}).is_keyed ~= false
	add_notice_head(tree, tvb, is_sealed)
	if tvb(1, 1):uint() == 0 or tvb(2, 1):uint() ~= 0 or (kind == wire.REFUSE and third == 0) then
		return show.fault(tree, "its version, its core or its refusal is impossible")
	elseif kind == wire.WELCOME and not pinfo.visited then
		streams.start_peering(tvb(4, 4):le_uint(), tvb(8, 4):le_uint(), third ~= 0)
	end
	if tvb:len() < size then
		tree:add_proto_expert_info(notes.cut)
		return "[cut]"
	elseif kind == wire.HELLO or kind == wire.WELCOME then
		return add_greeting(tree, tvb)
	elseif is_sealed then
		return show.sealed(tree, tvb, wire.HEAD_BYTES)
	elseif kind == wire.REFUSE and size == wire.HEAD_BYTES + wire.TAG_BYTES then
		show.sealed(tree, tvb, wire.HEAD_BYTES)
	else
		add_extension(tree, tvb, wire.HEAD_BYTES)
	end
	return kind == wire.REFUSE and wire.REFUSALS[third] or kind == wire.BYE and wire.FAREWELLS[third] or ""
end

---@param tvb Tvb
---@param pinfo Pinfo
---@param root TreeItem
---@return integer
function ringpost.dissector(tvb, pinfo, root)
	-- What an ICMP error quotes is no part of any stream.
	if tvb:len() == 0 or pinfo.in_error_pkt then
		return 0
	end
	local tree, kind = root:add(ringpost, tvb()), tvb(0, 1):uint()
	local info
	tree:add(fields.kind, tvb(0, 1))
	if not wire.PACKET_NAMES[kind] then
		info = show.fault(tree, "its kind is unknown")
	elseif tvb:reported_len() < wire.HEAD_BYTES then
		info = show.fault(tree, "it is shorter than any header")
	elseif tvb:len() < wire.HEAD_BYTES then
		tree:add_proto_expert_info(notes.cut)
		info = "[cut]"
	else
		info = (kind == wire.LINK and links.add or add_notice)(tree, tvb, pinfo)
	end
	pinfo.cols.protocol = "ringpost"
	pinfo.cols.info = (((wire.PACKET_NAMES[kind] or "Unknown") .. " " .. info):gsub(" $", ""))
	return tvb:len()
end

---@param tvb Tvb
---@return boolean is_likely
---@return boolean is_certain So that all else between these two ports is ringpost's too.
local function recognise(tvb)
	local kind, size = tvb(0, 1):uint(), tvb:reported_len()
	if kind == wire.LINK then
		local id = tvb(4, 4):le_uint()
		local is_likely = id ~= 0 and links.has_shape(tvb) and
		                  (size >= wire.HEAD_BYTES + wire.TAG_BYTES or not links.fault_of(tvb))
		return is_likely, is_likely and streams.known_side(id) ~= nil
	end
	local is_notice = wire.PACKET_NAMES[kind] ~= nil and tvb(1, 1):uint() ~= 0 and tvb(2, 1):uint() == 0 and
	                  (size == wire.HEAD_BYTES or size == wire.HEAD_BYTES + wire.TAG_BYTES or
	                   size == wire.SEALED_NOTICE_BYTES or
	                   ((kind == wire.HELLO or kind == wire.WELCOME) and size >= wire.GREETING_BYTES))
	return is_notice, is_notice and tvb(1, 1):uint() == 1
end

ringpost:register_heuristic("udp", function(tvb, pinfo, root)
	if tvb:len() < wire.HEAD_BYTES or pinfo.in_error_pkt then
		return false
	end
	local is_likely, is_certain = recognise(tvb)
	if is_certain and not pinfo.visited then
		pinfo.conversation = ringpost
	end
	if is_likely then
		ringpost.dissector:call(tvb, pinfo, root)
	end
	return is_likely
end)
DissectorTable.get("udp.port"):add_for_decode_as(ringpost)

-- Showing the frames that the first pass found in a packet.

local show = require("ringpost_show")
local wire = require("ringpost_wire")

local frames = {}

local fields = show.fields

---@param tree TreeItem
---@param name string
---@param range TvbRange
local function add_word(tree, name, range)
	local item = tree:add_le(fields[name], name == "code" and range(0, 4) or range)
	if name == "endpoint" or name == "sender" or name == "watcher" then
		local id = range:le_uint64()
		for _, part in ipairs({ { "generation", 0, 0x4000000 }, { "slot", 26, 0x1000000 },
		                        { "core", 50, 0x100 }, { "fenced", 61, 2 } }) do
			item:add(fields[part[1]], range, id:rshift(part[2]):lower() % part[3])
		end
	end
end

---@param tree TreeItem
---@param head Head
---@param range TvbRange Of the whole frame.
local function add_words(tree, head, range)
	local needed, more = head.layout.words or {}, head.layout.more or {}
	local is_select = head.layout.name == "SELECT"
	local has_terms = is_select and head.words >= 9
	for i = 1, head.words do
		local name = needed[i] or ((has_terms or not is_select) and more[i - #needed])
		if has_terms and i == 7 then
			tree:add(fields.origin_ip, range(8 * i, 16))
			tree:add_le(fields.origin_port, range(8 * i + 16, 2))
		elseif not has_terms or i < 7 or i > 9 then
			add_word(tree, name or "word", range(8 * i, 8))
		end
	end
end

---@param tree TreeItem
---@param frame Frame
---@param body TvbRange
local function add_body(tree, frame, body)
	local name = frame.head.layout.body or "body"
	local asked = frame.head.layout.name == "REPLY" and frame.ask and frame.ask.name
	if asked == "LOOKUP" and body:len() >= 80 then
		add_word(tree, "endpoint", body(0, 8))
		tree:add_le(fields.interface_version, body(8, 4))
		tree:add(fields.interface, body(12, 64), show.text_of(body(12, 64)))
	elseif asked == "CLOCK" and body:len() >= 8 then
		tree:add_le(fields.clock, body(0, 8))
	elseif name == "body" then
		tree:add(fields.body, body)
	else
		tree:add(fields[name], body, show.text_of(body))
	end
end

---@param tree TreeItem
---@param pinfo Pinfo
---@param frame Frame
local function add_context(tree, pinfo, frame)
	if frame.begun_in then
		show.derived(tree, "begun_in", frame.begun_in)
	end
	if frame.flow then
		show.derived(tree, "flow", frame.flow)
	end
	if frame.endpoint_name then
		show.derived(tree, "endpoint_name", frame.endpoint_name:match("^[^%c\128-\255]*$") or
		            show.text_of(ByteArray.new(frame.endpoint_name, true):tvb("Name")()))
	end
	if frame.ask and wire.ANSWERS[frame.head.layout.name] then
		show.derived(tree, "asked_in", frame.ask.packet)
		show.derived(tree, "answer_time", pinfo.rel_ts - frame.ask.time)
	elseif frame.ask and frame.ask.answered_in then
		show.derived(tree, "answered_in", frame.ask.answered_in)
	end
end

---@param tree TreeItem
---@param pinfo Pinfo
---@param frame Frame
---@param stream TvbRange The packet's stream bytes.
function frames.add(tree, pinfo, frame, stream)
	local head, layout = frame.head, frame.head.layout
	local range = frame.at and stream(frame.at, head.length) or
	              ByteArray.new(frame.bytes, true):tvb("Reassembled " .. layout.name)()
	local item = tree:add(range, layout.name)
	item:add(fields.frame, range(0, 1))
	item:add(fields.words, range(1, 1))
	item:add_le(fields.size, range(2, 2))
	if layout.argument then
		local argument = item:add_le(fields[layout.argument], range(4, 4))
		if layout.name == "PIECE" and head.argument == wire.FLOW_OF_REPLIES then
			argument:append_text(" (of a reply)")
		end
	end
	add_words(item, head, range)
	if head.size > 0 then
		item:append_text((", %d bytes"):format(head.size))
		add_body(item, frame, range(8 + 8 * head.words, head.size))
	end
	add_context(item, pinfo, frame)
end

---Such as "OPEN, SELECT, TELL x40".
---@param finding Finding
---@return string
function frames.summary_of(finding)
	local parts, run = {}, 0
	for i, frame in ipairs(finding.frames) do
		local following = finding.frames[i + 1]
		run = run + 1
		if not following or following.head.layout ~= frame.head.layout then
			table.insert(parts, frame.head.layout.name .. (run > 1 and " x" .. run or ""))
			run = 0
		end
	end
	if finding.is_unfinished then
		table.insert(parts, "part of a frame")
	end
	if finding.note then
		table.insert(parts, "[" .. finding.note .. "]")
	end
	return table.concat(parts, ", ")
end

return frames

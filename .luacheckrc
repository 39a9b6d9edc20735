-- For the Wireshark dissector, which must run on any version of Lua.
std = "min"
max_line_length = 110
read_globals = {
	"base", "expert", "ByteArray", "DissectorTable", "ENC_UTF_8", "Proto", "ProtoExpert", "ProtoField",
}

# Prints "anchor NAME" for each heading of a Markdown page, as GitHub names it, and "link TARGET"
# for each link that is not to another site.

/^[ \t]*(```|~~~)/ { is_code = !is_code }
is_code { next }

/^#+ / {
	name = tolower($0)
	sub(/^#+ +/, "", name)
	gsub(/\]\([^)]*\)|[^a-z0-9 _-]/, "", name)
	gsub(/ /, "-", name)
	print "anchor", name (seen[name] ? "-" seen[name] : "")
	seen[name]++
}

/^\[[^]]+\]: / && $NF !~ /^[a-z]+:/ { print "link", $NF }

{
	gsub(/`[^`]*`/, "")
	while (match($0, /\]\([^) ]+/)) {
		target = substr($0, RSTART + 2, RLENGTH - 2)
		if (target !~ /^[a-z]+:/)
			print "link", target
		$0 = substr($0, RSTART + RLENGTH)
	}
}

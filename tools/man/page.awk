# Rewrites pages of the manual as the Markdown of one man page, for lowdown.
# Variables: name, section, summary, version, folder (where the manual is installed), and pages,
# which is "FILE=NAME(SECTION)" for each file that is in a man page, with spaces between.

function trim(text) {
	gsub(/^ +| +$/, "", text)
	return text
}

# A link becomes its text, and then the man page or the file that it leads to.
function unlink(text,    done, link, label, target) {
	while (match(text, /\[[^][]*\]\([^)]*\)/)) {
		done = done substr(text, 1, RSTART - 1)
		link = substr(text, RSTART + 1, RLENGTH - 2)
		text = substr(text, RSTART + RLENGTH)
		label = substr(link, 1, index(link, "](") - 1)
		target = substr(link, length(label) + 3)
		sub(/#.*/, "", target)
		sub(/^\.\.\/engine\/include\//, "", target)
		if (target in man_page)
			target = man_page[target]
		done = done label (target == "" || target == label || target == self ? "" : " (" target ")")
	}
	return done text
}

function cells(row, into,    count, i) {
	gsub(/\\\|/, "\001", row)
	count = split(row, into, "|")
	for (i = 2; i < count; i++) {
		gsub(/\001/, "|", into[i])
		into[i - 1] = trim(into[i])
	}
	return count - 2
}

# A table is too wide for a terminal, so each row becomes a term and its definition.
function definition(row,    cell, count, i, text) {
	count = cells(row, cell)
	for (i = 2; i <= count; i++)
		if (cell[i] != "")
			text = text (text == "" ? "" : "  \n  ") (count > 2 ? "*" heading[i] ":* " : "") cell[i]
	return cell[1] "\n: " text "\n\n"
}

function end_prose() {
	body = body unlink(prose)
	prose = ""
}

NR == 1 {
	self = name "(" section ")"
	count = split(pages, entries, " ")
	for (i = 1; i <= count; i++) {
		split(entries[i], pair, "=")
		man_page[pair[1]] = pair[2]
		if (pair[2] != self && !listed[pair[2]]++)
			others = others (others == "" ? "" : ", ") pair[2]
	}
}

# Whoever reads a man page has the commands installed.
{ gsub(/build\/(bench|tools)\/ringpost/, "ringpost") }

/^ *```/ {
	end_prose()
	is_code = !is_code
	is_usage = $0 == "```"
	body = body $0 "\n"
	next
}

is_code {
	if (is_usage && $1 == name && !in_synopsis[$0]++)
		synopsis = synopsis $0 "\n"
	body = body $0 "\n"
	next
}

/^\|/ {
	if (++rows == 1)
		cells($0, heading)
	else if (rows > 2)
		prose = prose definition($0)
	next
}

{ rows = 0 }
/^!\[/ { next }
NR == 1 { $0 = "# DESCRIPTION" }
/^# / { $0 = "\n" toupper($0) }
{ prose = prose $0 "\n" }

END {
	end_prose()
	printf "title: %s\nsection: %s\nsource: ringpost %s\nvolume: ringpost\n\n", toupper(name), section, version
	printf "# NAME\n\n%s - %s\n\n", name, summary
	if (synopsis != "")
		printf "# SYNOPSIS\n\n```\n%s```\n\n", synopsis
	printf "%s\n# SEE ALSO\n\n%s\n\nThe manual's other pages are in *%s*.\n", body, others, folder
}

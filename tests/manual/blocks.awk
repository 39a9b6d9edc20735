# Writes each code block of some Markdown pages to a file in `folder`, and prints a line for it: the
# page, its first line's number, its language and the file. An indented block has no language: "-".

function begin(first, label) {
	file = folder "/" ++count
	print FILENAME, first, label == "" ? "-" : tolower(label), file
	printf "" >file
}

function end() {
	close(file)
	file = fence = ""
}

FNR == 1 && file { end() }

fence {
	if (index($1, fence) == 1)
		end()
	else
		print substr($0, indent + 1) >file
	next
}

match($0, /```+|~~~+/) && substr($0, 1, RSTART - 1) ~ /^[ \t]*$/ {
	fence = substr($0, RSTART, RLENGTH)
	indent = RSTART - 1
	split(substr($0, RSTART + RLENGTH), words, " ")
	begin(FNR + 1, words[1])
	next
}

/^(    |\t)/ {
	if (!file)
		begin(FNR, "")
	print >file
	next
}

NF && file { end() }

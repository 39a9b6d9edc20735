# Given the reference and then the headers, prints each error that the comment above a call names
# and its row lacks. A row may say "send" or "system" for those that the legend lists under that.

NR == FNR {
	split($0, cells, "|")
	if (cells[2] ~ /^ (send|system) $/)
		legend[$2] = cells[3]
	for (word in legend)
		if (cells[5] ~ " " word "[ ,]")
			$0 = $0 legend[word]
	for (i = split(cells[2], names, "`"); i > 0; i--)
		rows[names[i]] = $0
	next
}

/^$|^}/ { comment = "" }
/^\/\*/ { comment = "" }
/^(\/| )\*/ { comment = comment $0 }

/^(RPOST_HOT_ )?int / && match($0, /rpost_[a-z_]+\(/) {
	call = substr($0, RSTART, RLENGTH - 1)
	for (rest = comment; match(rest, /[ (]-E[A-Z]+/); rest = substr(rest, RSTART + RLENGTH))
		if (!index(rows[call], substr(rest, RSTART + 2, RLENGTH - 2)))
			print call, "can give", substr(rest, RSTART + 1, RLENGTH - 1)
}

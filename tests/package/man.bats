#!/usr/bin/env bats
# The man pages, against what the commands and the library say that they take.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

pages=$build/tools/man

setup() {
	needs man
	[[ -e $pages/ringpost.1 ]] || skip "the build has no man pages"
	cd "$BATS_TEST_TMPDIR" || return
}

# Usage: render PAGE
render() {
	LC_ALL=C.UTF-8 MANWIDTH=80 MANROFFSEQ='' man --warnings=w --local-file "$pages/$1"
}

# Usage: names PAGE... They must have each word of stdin between them, and there must be several.
names() {
	local page word missing=()
	sort -u >words
	(($(wc -l <words) >= 3)) || fail "too few words to look for: $(<words)" || return
	for page; do
		render "$page"
	done >text
	while read -r word; do
		grep -qP -- "(?<![\w-])\Q$word\E(?![\w-])" text || missing+=("$word")
	done <words
	((${#missing[@]} == 0)) || fail "not in $*: ${missing[*]}"
}

flags() {
	grep -oP '(?<![\w-])--[a-z][a-z-]*'
}

commands() {
	ringpost --help | grep -oP '^(Usage:)? +\Kringpost [a-z]+'
}

@test "each page renders without a warning, with no Markdown left" {
	local page
	for page in ringpost.1 ringpost-bench.1 ringpost.conf.5 ringpost.7; do
		render "$page" >text 2>warnings
		diff /dev/null warnings
		grep -A 1 -x NAME text | grep -F "${page%.*} - "
		[[ -z $(sed -nE '/\]\(|```|\|---|\*\*/p' text) ]] || fail "$page has Markdown in it"
	done
}

@test "ringpost(1) has each command in its synopsis" {
	render ringpost.1 | sed -n '/^SYNOPSIS/,/^DESCRIPTION/p' | grep -oP '^ +\Kringpost [a-z]+' | sort -u >listed
	commands | sort -u | diff - listed
	(($(wc -l <listed) >= 4))
}

@test "ringpost(1) names each flag, but for those that it leaves to ringpost.conf(5) as settings" {
	local command
	commands | while read -r _ command; do
		ringpost "$command" --help
	done | flags | grep -vxFf <("$build/tests/package/settings" | sed 's/^/--/; y/_/-/') | names ringpost.1
}

@test "ringpost-bench(1) names each command and row, and each flag that is its own" {
	"$build/bench/ringpost-bench" --help >help
	"$build/bench/ringpost-bench" load --help >>help
	grep -oP 'ringpost-bench \K[a-z]+|^  \K[a-z]+-[a-z]+(?=  )' help | names ringpost-bench.1
	flags <help | grep -vxFf <(ringpost serve --help | flags | grep -vx -- --json) | names ringpost-bench.1
}

@test "ringpost.conf(5) names each setting" {
	"$build/tests/package/settings" | names ringpost.conf.5
}

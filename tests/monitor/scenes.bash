# shellcheck shell=bash
# What the tests of `top` and `stats` share. Other tests' nodes run meanwhile, so each looks only at
# its own, by pid or by a name that no other has.
bats_require_minimum_version 1.5.0
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

own_name() {
	echo "scene-$BATS_ROOT_PID-$BATS_TEST_NUMBER"
}

await_scene() {
	await_ready "$1"
	pid=${pids[$1]}
}

# Usage: scene SCENE [NAME [COUNT]]. The process is called SCENE. Sets $pid.
scene() {
	start "$1" "$build/tests/monitor/scene" "$1" "${2:-$(own_name)}" "${@:3}"
	await_scene "$1"
}

# Usage: holds JQ-FILTER. Of the scene's nodes now, with the first as $n and its endpoints as $e.
holds() {
	ringpost stats "$pid" --json >stats.log &&
		jq -e ".nodes[0] as \$n | (\$n.endpoints | INDEX(.name)) as \$e | $1" stats.log >/dev/null
}

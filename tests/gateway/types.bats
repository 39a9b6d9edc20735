#!/usr/bin/env bats
# Mistakes that must not compile. Warnings are off, so only an error can stop one.

setup() {
	export LC_ALL=C
	correct=$(<"$BATS_TEST_DIRNAME/typed.c")
}

# Usage: compile c|c++ FLAG... <SOURCE
compile() {
	local compiler
	case $1 in
	c) read -ra compiler <<<"${CC:-cc} -std=c11" ;;
	c++) read -ra compiler <<<"${CXX:-c++} -std=c++17" ;;
	esac
	"${compiler[@]}" -x "$@" -fsyntax-only -I "$BATS_TEST_DIRNAME" \
		-I "$BATS_TEST_DIRNAME/../../engine/include" - 2>&1
}

# Usage: rejects RIGHT WRONG PATTERN. With WRONG for RIGHT, each language's errors match PATTERN.
rejects() {
	local language errors
	[[ $correct == *"$1"* ]]
	for language in ${languages:-c c++}; do
		if errors=$(compile "$language" -w <<<"${correct/"$1"/"$2"}"); then
			echo "$language accepts $2"
			return 1
		fi
		if ! grep -Eq "$3" <<<"$errors"; then
			echo "$language rejects $2 for another reason: $errors"
			return 1
		fi
	done
}

@test "the correct program compiles with no warning, as ISO C11 and C++17" {
	for language in c c++; do
		compile $language -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror <<<"$correct"
	done
}

@test "a request of another type does not compile" {
	rejects 'add_tell(counter, amount)' 'add_tell(counter, total)' "'(struct )?amount'"
	rejects 'add_tell(counter, amount)' 'add_tell(counter, &amount)' "'(struct )?amount'"
	rejects 'add_tell(counter, amount)' 'add_tell(counter, 5)' "'(struct )?amount'"
	rejects 'ask_wait(counter, amount)' 'ask_wait(counter, total)' "'(struct )?amount'"
}

@test "a tail that is missing or undeclared does not compile" {
	rejects 'label_tell(counter, amount, tail)' 'label_tell(counter, amount)' 'too few|no matching'
	rejects 'add_tell(counter, amount)' 'add_tell(counter, amount, tail)' 'too many|no matching'
}

@test "another interface's gateway does not compile" {
	rejects 'counter_add_tell(' 'older_add_tell(' older_gateway
	rejects 'counter_unpack(NULL, packed, NULL)' 'older_connect(NULL, "", 0, NULL)' older_gateway
	rejects 'counter = counter_unpack(' 'older_unpack(' older_packed
}

@test "a reply of another type does not compile" {
	rejects 'reply(call, total)' 'reply(call, amount)' "'(struct )?total'"
	rejects 'keep(later), amount,' 'keep(later), total,' "'(struct )?amount'"
	rejects 'small_first_reply(call, total)' 'small_second_reply(call, amount, tail)' second_call
	rejects 'total = *result' 'amount = *result' "'(struct )?amount'"
}

@test "another method's callback or future does not compile" {
	rejects 'struct counter_add_result result' 'struct counter_label_result result' on_added
	rejects 'static void on_added' 'static int on_added' on_added
	rejects 'counter_add_ask(counter, amount,' 'counter_reset_ask(counter,' reset_callback
	rejects 'amount, on_added_callback' 'amount, on_added' counter_add_callback
	rejects 'counter_add_wait(' 'counter_label_wait(' counter_label_future
}

@test "a handler that is missing or of another type does not compile" {
	rejects 'int small_second(' 'int misnamed(' small_second
	rejects 'small_first(struct rpost_endpoint *' 'small_first(struct rpost_node *' RPOST_SERVER
	rejects 'int small_first(' 'long small_first(' RPOST_SERVER
}

@test "a declaration that cannot work does not compile" {
	rejects 'METHOD(it, 2,' 'METHOD(it, 1,' 'duplicate case'
	rejects 'alignas(8)' 'alignas(16)' 'aligned to 8 bytes'
	rejects '"test.small"' "\"$(printf %064d 0)\"" "name is 1 to"
	languages=c++ rejects 'struct wide {' 'struct wide { ~wide();' 'copied as bytes'
}

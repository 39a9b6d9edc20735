/* Large blocks that are kept to be used again. */
#include <criterion/criterion.h>

#include "endpoint/spares.h"

static struct spares spares;

Test(spares, each_size_gets_the_smallest_class_that_holds_it)
{
	size_t least = SPARE_BYTES_MIN + 1;

	for (uint32_t spare_class = 0; spare_class < SPARE_CLASSES; spare_class++) {
		size_t bytes = spare_class_bytes(spare_class);

		cr_assert_eq(spare_class_for(least), spare_class);
		cr_assert_eq(spare_class_for(bytes), spare_class);
		cr_assert_leq(bytes, least + least / 4);
		least = bytes + 1;
	}
	cr_assert_eq(least - 1, SPARE_BYTES_MAX);
}

Test(spares, a_block_comes_back_once_and_only_for_its_class)
{
	static char block;

	cr_assert(spare_give(&spares, 3, &block));
	cr_assert_null(spare_take(&spares, 4));
	cr_assert_eq(spare_take(&spares, 3), &block);
	cr_assert_null(spare_take(&spares, 3));
}

Test(spares, no_more_than_64_mib_are_kept_and_freeing_makes_room)
{
	for (int round = 0; round < 2; round++) {
		static char refused;

		for (int i = 0; i < 4; i++)
			cr_assert(spare_give(&spares, spare_class_for(16 * MIB), malloc(1)));
		cr_assert_not(spare_give(&spares, spare_class_for(16 * MIB), &refused));
		spares_free(&spares);
	}
}

Test(spares, a_new_size_displaces_only_as_much_as_it_needs)
{
	uint32_t old_class = spare_class_for(16 * MIB);

	for (int i = 0; i < 4; i++)
		cr_assert(spare_give(&spares, old_class, malloc(1)));
	cr_assert(spare_give(&spares, 0, malloc(1)));
	for (int i = 0; i < 4; i++) {
		void *block = spare_take(&spares, old_class);

		cr_assert_eq(block != NULL, i < 3);
		free(block);
	}
	spares_free(&spares);
}

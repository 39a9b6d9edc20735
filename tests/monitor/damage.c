/* Boards that no node of this release would write, since root reads every user's. */
#include <fcntl.h>
#include <unistd.h>

#include "node.h"
#include "stats/snapshot.h"

#include <criterion/criterion.h>

#define ROUNDS 300

static struct rpost_node *open_busy_node(void)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_channel *channel;
	struct rpost_node *node;
	struct rpost_ref ref;

	options.explicit_start = true;
	cr_assert_eq(rpost_node_open(NULL, &node, NULL), 0);
	cr_assert_eq(rpost_spawn(node, "waiter", &options, &ref, NULL), 0);
	cr_assert_eq(rpost_channel_open(ref, 0, &channel), 0);
	cr_assert_eq(rpost_channel_tell(channel, 0, "x", 1), 0);
	return node;
}

/* A copy of the board of a node that has since closed. Returns how much of it is in use. */
static uint32_t forge(int *fd, uint8_t **bytes)
{
	struct rpost_node *node = open_busy_node();
	uint32_t used = node->dispatcher.board.used;

	*fd = memfd_create(BOARD_FILE_NAME, MFD_ALLOW_SEALING);
	cr_assert_eq(ftruncate(*fd, SEGMENT_BYTES), 0);
	*bytes = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	cr_assert_eq(pread(node->dispatcher.board.fd, *bytes, used, 0), used);
	rpost_node_close(node);
	return used;
}

static size_t endpoints_found(void)
{
	struct rpost_stats *first;
	int status = rpost_stats_find(getpid(), NULL, &first, NULL);
	size_t found = first ? rpost_stats_node(first)->endpoint_count : 0;

	cr_assert(status == 0 || status == -EPROTO);
	rpost_stats_free(first);
	return found;
}

Test(damage, a_file_that_could_shrink_is_passed_over_and_another_version_is_reported)
{
	struct rpost_stats *first;
	struct rpost_error error;
	uint8_t *bytes;
	int fd;

	forge(&fd, &bytes);
	cr_assert_eq(endpoints_found(), 0);
	cr_assert_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	cr_assert_eq(endpoints_found(), 1);
	((struct node_card *)(void *)(bytes + sizeof(struct segment) + sizeof(struct block)))
		->version++;
	cr_assert_eq(rpost_stats_find(getpid(), NULL, &first, &error), -EPROTO);
	cr_assert_not_null(strstr(error.text, "use the ringpost of that release"));
}

Test(damage, garbage_is_read_without_harm)
{
	static uint8_t sound[SEGMENT_BYTES];
	unsigned short seed[3] = { 1, 2, 3 };
	unsigned changed = 0;
	uint8_t *bytes;
	int fd;
	uint32_t used = forge(&fd, &bytes);

	cr_assert_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	memcpy(sound, bytes, used);
	for (int round = 0; round < ROUNDS; round++) {
		memcpy(bytes, sound, used);
		/* Half of it at the starts of lines, where the heads of blocks are. */
		for (int i = 0; i < round; i++) {
			size_t at = (size_t)nrand48(seed) % used;

			bytes[i % 2 ? at : at / CACHE_LINE * CACHE_LINE + at % 16] =
				(uint8_t)nrand48(seed);
		}
		changed += endpoints_found() != 1;
	}
	cr_assert_gt(changed, ROUNDS / 10, "the damage was hardly ever seen");
}

/* How many of them are found when a block of cards with ids is put after the others. */
static size_t count_added(enum card_kind kind, uint32_t card_size, uint32_t size)
{
	struct rpost_stats *before, *after;
	uint8_t *bytes;
	int fd;
	uint32_t used = forge(&fd, &bytes);
	struct block *block = (struct block *)(void *)(bytes + used);

	cr_assert_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	cr_assert_eq(rpost_stats_find(getpid(), NULL, &before, NULL), 0);
	*block = (struct block){ (uint32_t)sizeof(*block) + size, kind, card_size, 0 };
	memset(block + 1, 1, size);
	cr_assert_eq(rpost_stats_find(getpid(), NULL, &after, NULL), 0);
	size_t added = after->node.core_count - before->node.core_count + after->node.link_count -
		       before->node.link_count + after->node.endpoint_count -
		       before->node.endpoint_count;

	rpost_stats_free(before);
	rpost_stats_free(after);
	munmap(bytes, SEGMENT_BYTES);
	close(fd);
	return added;
}

Test(damage, cards_too_small_and_blocks_too_large_cost_the_reader_nothing)
{
	const enum card_kind kinds[] = { CARD_CORE, CARD_ENDPOINT, CARD_LINK };

	for (size_t i = 0; i < count_of(kinds); i++) {
		cr_assert_eq(count_added(kinds[i], 1024, 2048), 2, "a later release's are longer");
		cr_assert_eq(count_added(kinds[i], 8, 2048), 0);
		cr_assert_eq(count_added(kinds[i], 1024, 64 * KIB), 0);
	}
}

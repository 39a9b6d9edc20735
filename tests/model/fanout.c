/* One call that tells many refs. */
#include "model.h"

#define FAN_MAX 20

struct fan {
	struct rpost_ref to[FAN_MAX];
	int statuses[FAN_MAX];
	size_t count;
	size_t size;
	bool is_silent; /* asks for no statuses */
};

static int tell_fan(void *argument)
{
	struct fan *fan = argument;
	char *data = malloc(fan->size + 1);

	if (!data)
		abort();
	payload_fill(data, fan->size, rig.next_type);
	int accepted = rpost_tell_each(fan->to, fan->count, rig.next_type++, data, fan->size,
				       fan->is_silent ? NULL : fan->statuses);

	explicit_bzero(data, fan->size);
	free(data);
	return accepted;
}

PathTest(fanout, reaches_every_ref_with_messages_of_any_size)
{
	const size_t sizes[] = { 0, 8, 3000, 100 * KIB };
	struct probe *probes[20];
	struct fan fan = { .count = COUNT_OF(probes), .is_silent = true };

	for (size_t i = 0; i < fan.count; i++) {
		probes[i] = PROBE();
		fan.to[i] = probes[i]->ref;
	}
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		fan.size = sizes[i];
		CHECK_EQ(rig_run(tell_fan, &fan), fan.count);
	}
	for (size_t i = 0; i < fan.count; i++)
		probe_expect(probes[i], COUNT_OF(sizes));
}

PathTest(fanout, reports_the_full_ref_and_holds_up_no_other)
{
	struct probe *before = PROBE();
	struct probe *full = PROBE(.stalled = true);
	struct probe *after = PROBE();
	struct fan fan = { .to = { before->ref, full->ref, after->ref },
			   .count = 3,
			   .size = FILL_SIZE };
	uint32_t waiting = FILL(.to = full->ref);
	uint32_t rounds = 0;
	int accepted;

	while ((accepted = rig_run(tell_fan, &fan)) == 3)
		probe_expect(after, ++rounds);
	CHECK_EQ(accepted, 2);
	CHECK_OK(fan.statuses[0]);
	CHECK_EQ(fan.statuses[1], -EAGAIN);
	CHECK_OK(fan.statuses[2]);
	probe_expect(before, rounds + 1);
	probe_expect(after, rounds + 1);
	probe_resume(full);
	probe_expect(full, waiting + rounds);
	CHECK_EQ(rig.dead_letters, 0);
}

TESTS(ON_CORES, fanout, a_notice_follows_for_each_ref_that_was_full)
{
	struct probe *first = PROBE(.stalled = true, .inbox_bytes = 256);
	struct probe *second = PROBE(.stalled = true, .inbox_bytes = 256);
	struct fan fan = { .to = { first->ref, second->ref }, .count = 2, .size = 8 };

	CHECK_EQ(rig_run(tell_fan, &fan), 2);
	AWAIT(first->holds > 0 && second->holds > 0);
	settle();
	while (rig_run(tell_fan, &fan) > 0)
		CHECK(rig.next_type < 100);
	probe_resume(second);
	AWAIT(rig.sender->writables > 0);
	CHECK(rpost_ref_equal(rig.sender->writable_ref, second->ref));
	probe_resume(first);
	AWAIT(rig.sender->writables > 1);
}

NodeTest(fanout, gives_each_ref_the_status_that_a_tell_would_get)
{
	struct site *strict = site_open(LOOPBACK " message_max=64KiB");
	const char *address = site_address(strict, PROBE(.site = strict)->name);
	struct probe *gone = PROBE();
	struct probe *twice = PROBE();
	struct fan fan = { .to = { { 0 }, twice->ref, gone->ref, site_connect(rig.home, address) },
			   .count = 6,
			   .size = 65 * KIB };
	const int expected[] = { -ENOENT, 0, -ENOENT, -EMSGSIZE, -ENOTCONN, 0 };

	end_endpoint(gone->local);
	CHECK_OK(rpost_ref_by_name(rig.home->node, "nobody", NULL, &fan.to[4], NULL));
	fan.to[5] = twice->ref;
	CHECK_EQ(tell_fan(&fan), 2);
	for (size_t i = 0; i < fan.count; i++)
		CHECK_EQ(fan.statuses[i], expected[i]);
	AWAIT(twice->handled == 2);
	CHECK_EQ(rpost_tell_each(NULL, 0, 0, NULL, 0, NULL), 0);
}

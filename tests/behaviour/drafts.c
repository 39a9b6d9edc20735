/* Writing messages in place, and telling them in batches. */
#include "rig.h"

#define BATCH 40

struct job {
	struct rpost_ref to;
	struct rpost_channel *channel;
	uint32_t end; /* the type to stop at */
	size_t size;
	struct rpost_draft draft;
};

static int reserve(struct job *job, size_t size, struct rpost_draft *draft)
{
	return job->channel ? rpost_channel_reserve(job->channel, rig.next_type, size, draft)
			    : rpost_reserve(job->to, rig.next_type, size, draft);
}

/* Each reserves more than it uses and spoils the rest, and every third is first discarded. */
static int write_in_place(void *argument)
{
	struct job *job = argument;

	for (struct rpost_draft draft; rig.next_type < job->end; rig.next_type++) {
		size_t size = mixed_size(rig.next_type);
		size_t room = size + rig.next_type % 50;
		int status = rig.next_type % 3 ? 0 : reserve(job, room, &draft);

		if (status == 0 && rig.next_type % 3 == 0) {
			memset(draft.data, 0xff, room);
			rpost_draft_discard(&draft);
		}
		if (status < 0 || (status = reserve(job, room, &draft)) < 0)
			return status;
		if ((uintptr_t)draft.data % 8 != 0)
			return -EFAULT;
		memset(draft.data, 0xff, room);
		payload_fill(draft.data, size, rig.next_type);
		if ((status = rpost_draft_commit(&draft, size)) < 0)
			return status;
	}
	return 0;
}

static int tell_batches(void *argument)
{
	static uint64_t bytes[BATCH][MIXED_SIZE_MAX / 8];
	struct job *job = argument;
	struct rpost_batch_item items[BATCH];

	while (rig.next_type < job->end) {
		uint32_t count =
			job->end - rig.next_type < BATCH ? job->end - rig.next_type : BATCH;

		for (uint32_t i = 0, type = rig.next_type; i < count; i++, type++) {
			items[i] = (struct rpost_batch_item){
				bytes[i], job->size ? job->size : mixed_size(type), type
			};
			payload_fill(bytes[i], items[i].size, type);
		}
		int accepted = job->channel ? rpost_channel_tell_batch(job->channel, items, count)
					    : rpost_tell_batch(job->to, items, count);

		if (accepted < 0)
			return accepted;
		rig.next_type += (uint32_t)accepted;
	}
	return 0;
}

/* An endpoint goes on only after a writable notice, so a missing one fails the test. */
static void run_to_the_end(task_fn *task, struct job *job)
{
	for (uint64_t start_ns = now_ns(); rig.next_type < job->end;) {
		unsigned notices = rig.sender ? rig.sender->writables : 0;
		int status = rig_run(task, job);

		if (status != 0) {
			CHECK_EQ(status, -EAGAIN);
			AWAIT(!rig.sender || rig.sender->writables != notices);
			check_patience(start_ns, PLACE("room"));
		}
	}
}

static void expect_all_arrive(task_fn *task)
{
	struct probe *probe = PROBE();
	struct job job = { .to = probe->ref, .end = 1500 };

	run_to_the_end(task, &job);
	probe_expect(probe, 1500);
	job.channel = rig_channel(probe->ref, 16 * KIB);
	job.end = 3000;
	run_to_the_end(task, &job);
	probe_expect(probe, 3000);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
	CHECK_EQ(rig.dead_letters, 0);
}

PathTest(drafts, arrive_as_written_and_discarded_ones_never)
{
	expect_all_arrive(write_in_place);
}

PathTest(batches, arrive_whole_and_in_order)
{
	expect_all_arrive(tell_batches);
}

/* Types 1 and 2 are drafts, committed in the other order and after a tell and an ask. */
static int commit_late(void *argument)
{
	struct job *job = argument;
	struct rpost_draft drafts[2];
	uint64_t word;

	for (size_t i = 0; i < 2; i++, rig.next_type++) {
		if (reserve(job, 24, &drafts[i]) < 0)
			return -1;
		payload_fill(drafts[i].data, 24, rig.next_type);
	}
	payload_fill(&word, 8, rig.next_type);
	return rpost_tell(job->to, rig.next_type++, &word, 8) ||
	       rpost_draft_commit(&drafts[1], 24) || rpost_draft_commit(&drafts[0], 24);
}

PathTest(drafts, take_their_place_when_they_are_reserved)
{
	struct probe *probe = PROBE();

	rig_expect_echo(probe->ref, 8);
	CHECK_OK(rig_run(commit_late, &(struct job){ .to = probe->ref }));
	probe_expect(probe, 4);
}

static int misuse(void *argument)
{
	struct job *job = argument;
	struct rpost_draft draft;

	if (reserve(job, 17 * MIB, &draft) != -EMSGSIZE || rpost_draft_commit(&draft, 0) != -EINVAL)
		return 1;
	if (reserve(job, 16, &draft) != 0 || rpost_draft_commit(&draft, 17) != -EINVAL)
		return 2;
	payload_fill(draft.data, 16, rig.next_type++);
	if (rpost_draft_commit(&draft, 16) != 0)
		return 3;
	if (rpost_draft_commit(&draft, 16) != -EINVAL)
		return 4;
	rpost_draft_discard(&draft);
	return 0;
}

PathTest(drafts, refuse_too_much_and_a_second_commit)
{
	struct probe *probe = PROBE();

	rig_expect_echo(probe->ref, 8);
	CHECK_OK(rig_run(misuse, &(struct job){ .to = probe->ref }));
	probe_expect(probe, 2);
	CHECK_OK(rig_run(misuse, &(struct job){ .channel = rig_channel(probe->ref, 0) }));
	probe_expect(probe, 3);
}

static int open_draft(void *argument)
{
	struct job *job = argument;

	return reserve(job, 8, &job->draft);
}

static int commit_draft(void *argument)
{
	return rpost_draft_commit(&((struct job *)argument)->draft, 0);
}

NodeTest(drafts, one_that_is_open_when_the_endpoint_closes_is_still_handled)
{
	struct probe *probe = PROBE();
	struct job job = { .to = probe->ref };

	CHECK_OK(open_draft(&job));
	CHECK_OK(rpost_stop(probe->ref));
	CHECK_EQ(open_draft(&(struct job){ .to = probe->ref }), -ENOENT);
	settle();
	CHECK_EQ(probe->stops, 0);
	CHECK_OK(commit_draft(&job));
	AWAIT(probe->stops == 1);
	probe_expect(probe, 1);
}

/* Type 0 is a draft that stays open, and type 1 a tell behind it. */
static struct job hold_up_channel(struct rpost_ref to)
{
	struct job job = { .channel = rig_channel(to, 0) };

	CHECK_OK(open_draft(&job));
	CHECK_OK(rpost_channel_tell(job.channel, 1, NULL, 0));
	return job;
}

NodeTest(drafts, a_close_waits_for_one_in_a_channel_and_for_what_is_behind_it)
{
	struct probe *probe = PROBE();
	struct job job = hold_up_channel(probe->ref);

	CHECK_OK(rpost_stop(probe->ref));
	settle();
	CHECK_EQ(probe->stops, 0);
	CHECK_OK(commit_draft(&job));
	AWAIT(probe->stops == 1);
	probe_expect(probe, 2);
}

TESTS(ON_REMOTE_THREAD, drafts, a_flush_waits_for_one_in_a_channel)
{
	struct probe *probe = PROBE();
	struct job job = hold_up_channel(probe->ref);
	struct outcome *flush = rig_flush(probe->ref, 0);

	settle();
	CHECK(!outcome_ended(flush));
	CHECK_OK(commit_draft(&job));
	CHECK_OK(outcome_wait(flush));
	probe_expect(probe, 2);
}

/* Only a draft in the link's own stream can be told from one that is being written. */
HostTest(drafts, one_left_open_in_a_link_is_dropped_and_the_link_goes_on)
{
	struct probe *probe = PROBE();
	struct job job = { .to = probe->ref };

	rig_expect_echo(probe->ref, 8);
	CHECK_OK(rig_run(open_draft, &job));
	rig_expect_echo(probe->ref, 8);
	CHECK_EQ(rig_run(commit_draft, &job), -EINVAL);
	probe_expect(probe, 2);
}

NodeTest(batches, stop_at_the_first_refusal_and_say_how_far_they_got)
{
	struct probe *probe = PROBE(.stalled = true, .inbox_bytes = 1024);
	struct job job = { .to = probe->ref, .end = 1000, .size = 32 };
	const struct rpost_batch_item items[] = { { .type = 1000 },
						  { "", 17 * MIB, 1001 },
						  { .type = 1002 } };

	CHECK_EQ(tell_batches(&job), -EAGAIN);
	CHECK(rig.next_type > 20 && rig.next_type < 60);
	probe_resume(probe);
	probe_expect(probe, rig.next_type);
	CHECK_EQ(rpost_tell_batch(probe->ref, items, 3), 1);
	CHECK_EQ(rpost_tell_batch(probe->ref, items + 1, 2), -EMSGSIZE);
	CHECK_EQ(rpost_tell_batch(probe->ref, NULL, 0), 0);
	CHECK_EQ(rpost_tell_batch((struct rpost_ref){ 0 }, items, 1), -ENOENT);
	CHECK_EQ(rpost_tell_batch(probe->ref, items, (size_t)INT32_MAX + 1), -EINVAL);
	probe_expect(probe, rig.next_type + 1);
}

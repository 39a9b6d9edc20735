/* The shared ring alone: both ends in one process, each through a mapping of its own. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/shm_ring.h"

static struct shm_writer writer;
static struct shm_reader reader;
static int ring_fd;
static alignas(8) uint8_t copy[SHM_CHUNK_MAX];

static void open_ring(void)
{
	ring_fd = shm_writer_open(&writer);
	cr_assert_geq(ring_fd, 0);
	cr_assert_eq(shm_reader_open(&reader, ring_fd), 0);
}

static void close_ring(void)
{
	shm_memory_close(writer.memory);
	shm_memory_close(reader.memory);
	close(ring_fd);
}

TestSuite(ring, .init = open_ring, .fini = close_ring);

/* The worst bytes to leave behind: the mark that their place will have on the next lap. */
static uint64_t word_at(uint64_t position)
{
	return (position + SHM_RING_BYTES) << 32 | SHM_PRESENT | 8;
}

static int put(uint32_t size)
{
	uint8_t *space;
	int status = shm_reserve(&writer, &size, &space);

	if (status < 0)
		return status;
	for (uint32_t at = 0; at < size; at += 8)
		memcpy(space + at, &(uint64_t){ word_at(writer.tail + 8 + at) }, 8);
	shm_publish(&writer, size, 0);
	return 0;
}

static bool take_whole(void)
{
	uint64_t head = reader.head;
	uint64_t mark = shm_peek(&reader);

	if (!mark)
		return false;
	int size = shm_take(&reader, mark, copy);
	bool is_whole = size >= 0;

	for (uint32_t at = 0; is_whole && at < (uint32_t)size; at += 8)
		is_whole = !memcmp(copy + at, &(uint64_t){ word_at(head + 8 + at) }, 8);
	if (!is_whole)
		cr_assert_fail("the chunk at %lu is damaged", head);
	shm_release(&reader);
	return true;
}

Test(ring, gives_each_chunk_once_and_never_takes_old_bytes_for_one)
{
	unsigned seed = 1;
	uint32_t refusals = 0;
	uint32_t waiting = 0;

	while (writer.tail < 40 * (uint64_t)SHM_RING_BYTES) {
		for (int left = rand_r(&seed) % 400; left > 0; left--) {
			int words_max = rand_r(&seed) % 4 ? 16 : 1100;
			int status = put(8 * (uint32_t)(rand_r(&seed) % words_max));

			waiting += status == 0;
			refusals += status == -EAGAIN;
		}
		for (int left = rand_r(&seed) % 500; left > 0 && take_whole(); left--)
			waiting--;
		cr_assert_eq(shm_peek(&reader) != 0, waiting > 0);
		cr_assert_eq(shm_bytes_waiting(&writer), writer.bytes_written - reader.bytes_taken);
	}
	cr_assert_gt(refusals, 0, "it was never full");
}

/* What the reader finds after each step is what it would find had the writer been killed there. */
Test(ring, shows_whole_chunks_or_nothing_after_every_instruction_of_the_writer)
{
	static const uint32_t sizes[] = { 0, 48, 56, 64, 200, 8, 8, 120 };
	uint32_t taken = 0;
	uint32_t steps = 0;
	int state;

	while (writer.tail < 2 * SHM_RING_BYTES - 512) {
		cr_assert_eq(put(248), 0);
		cr_assert(take_whole());
	}
	pid_t child = fork();

	cr_assert_geq(child, 0);
	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 || raise(SIGSTOP) != 0)
			_exit(1);
		for (size_t i = 0; i < count_of(sizes); i++)
			put(sizes[i]);
		_exit(0);
	}
	while (waitpid(child, &state, 0) == child && WIFSTOPPED(state)) {
		taken += take_whole();
		steps++;
		ptrace(PTRACE_SINGLESTEP, child, 0, 0);
	}
	if (WIFEXITED(state) && WEXITSTATUS(state) == 1)
		cr_skip_test("ptrace is not allowed here");
	cr_assert_eq(taken, count_of(sizes));
	cr_assert_gt(steps, 20 * count_of(sizes));
}

Test(ring, refuses_a_mark_with_any_wrong_bit_outside_its_size_and_flag)
{
	cr_assert_eq(put(64), 0);
	uint64_t mark = shm_peek(&reader);

	for (int bit = 0; bit < 64; bit++) {
		struct shm_reader trial = reader;
		uint64_t flip = UINT64_C(1) << bit;
		bool is_possible = (bit >= 3 && bit < 13) || flip == SHM_PING;

		cr_assert_eq(shm_take(&trial, mark ^ flip, copy) >= 0, is_possible, "bit %d", bit);
	}
}

Test(ring, refuses_a_chunk_that_runs_past_the_end)
{
	reader.head = SHM_RING_BYTES - CACHE_LINE;
	cr_assert_eq(shm_take(&reader, reader.head << 32 | SHM_PRESENT | 64, copy), -EBADMSG);
	cr_assert_eq(shm_take(&reader, reader.head << 32 | SHM_PRESENT | 56, copy), 56);
}

Test(ring, refuses_a_reader_that_goes_back_or_passes_the_writer)
{
	while (put(1000) == 0)
		continue;
	cr_assert(take_whole());
	cr_assert_eq(put(1000), 0);
	cr_assert_eq(put(1000), -EAGAIN);
	reader.memory->head = 0;
	cr_assert_eq(put(1000), -EBADMSG);
	reader.memory->head = writer.tail + 1;
	cr_assert_eq(put(1000), -EBADMSG);
}

Test(ring, wakes_a_dozing_reader_once_and_lets_none_doze_on_a_chunk)
{
	cr_assert_eq(put(8), 0);
	cr_assert_not(shm_reader_needs_waking(&writer));
	cr_assert_not(shm_reader_doze(&reader));
	cr_assert(take_whole());
	cr_assert(shm_reader_doze(&reader));
	cr_assert_eq(put(8), 0);
	cr_assert(shm_reader_needs_waking(&writer));
	cr_assert_not(shm_reader_needs_waking(&writer));
}

Test(ring, cannot_be_cut_short_under_its_reader)
{
	cr_assert_eq(ftruncate(ring_fd, 0), -1);
	cr_assert_eq(errno, EPERM);
}

static int open_forgery(off_t size, bool is_allocated, int seals)
{
	struct shm_reader trial;
	int fd = memfd_create("forgery", MFD_ALLOW_SEALING);

	cr_assert_eq(is_allocated ? fallocate(fd, 0, 0, size) : ftruncate(fd, size), 0);
	cr_assert_eq(fcntl(fd, F_ADD_SEALS, seals), 0);
	int status = shm_reader_open(&trial, fd);

	shm_memory_close(trial.memory);
	close(fd);
	return status;
}

Test(ring, maps_only_memory_that_cannot_fault)
{
	const off_t size = sizeof(struct shm_memory);
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
	struct shm_reader trial;
	int ends[2];

	cr_assert_eq(open_forgery(size, true, seals), 0);
	cr_assert_eq(open_forgery(size, true, F_SEAL_GROW | F_SEAL_SEAL), -EPROTO);
	cr_assert_eq(open_forgery(size, false, seals), -EPROTO);
	cr_assert_eq(open_forgery(size - 4096, true, seals), -EPROTO);
	cr_assert_eq(open_forgery(size, true, seals | F_SEAL_WRITE), -EPERM);
	cr_assert_eq(pipe(ends), 0);
	cr_assert_eq(shm_reader_open(&trial, ends[0]), -EPROTO);
}

Test(ring, wakes_its_reader_through_nothing_that_could_block_or_raise_sigpipe)
{
	int ends[2];

	cr_assert(shm_is_waker(eventfd(0, EFD_NONBLOCK)));
	cr_assert_not(shm_is_waker(eventfd(0, 0)));
	cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
	cr_assert_not(shm_is_waker(ends[1]));
	cr_assert_not(shm_is_waker(ring_fd));
}

Test(limits, a_ring_beyond_the_file_size_limit_is_refused_without_a_signal)
{
	struct rlimit usual;

	cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, usual.rlim_max }), 0);
	int status = shm_writer_open(&writer);

	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
	cr_assert_eq(status, -EFBIG);
}

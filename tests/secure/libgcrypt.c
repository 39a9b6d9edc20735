/* libgcrypt's start, which is once for a process: so each case here needs its own. */
#include <gcrypt.h>
#include <sys/resource.h>

#include "scene.h"

static void need_aes(void)
{
	if (!(ciphers_available() & CIPHER_AES))
		cr_skip_test("this CPU has no AES-GCM");
	cr_assert_not(gcry_control(GCRYCTL_ANY_INITIALIZATION_P));
	scene_open();
}

TestSuite(libgcrypt, .init = need_aes, .fini = scene_close);

/* Returns the old limit. */
static rlim_t limit_descriptors(rlim_t count)
{
	struct rlimit usual;

	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, usual.rlim_max }), 0);
	return usual.rlim_cur;
}

Test(libgcrypt, is_started_by_the_opening_so_a_first_link_needs_no_descriptor)
{
	scene_add_pair();
	rlim_t usual = limit_descriptors(0);

	scene_connect();
	scene_expect_unharmed();
	limit_descriptors(usual);
	cr_assert(gcry_control(GCRYCTL_ANY_INITIALIZATION_P));
}

Test(libgcrypt, is_left_for_a_later_node_if_its_start_would_abort)
{
	rlim_t usual = limit_descriptors(0);

	scene_add_pair();
	scene_connect();
	scene_expect_unharmed();
	limit_descriptors(usual);
	cr_assert_not(gcry_control(GCRYCTL_ANY_INITIALIZATION_P));
	scene_add("10.0.0.3:7000", OLD, 1);
	cr_assert(gcry_control(GCRYCTL_ANY_INITIALIZATION_P));
}

Test(libgcrypt, is_not_used_in_fips_mode)
{
	/* NOLINTNEXTLINE(concurrency-mt-unsafe): a simulation has no threads */
	cr_assert_eq(setenv("LIBGCRYPT_FORCE_FIPS_MODE", "1", 1), 0);
	scene_add_pair();
	scene_connect();
	scene_expect_unharmed();
	cr_assert(gcry_fips_mode_active());
	cr_assert_null(gcm_open());
}

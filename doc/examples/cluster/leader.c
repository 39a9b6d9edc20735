/* Talks to etcd through etcdctl, which finds it by $ETCDCTL_ENDPOINTS.
 *
 * The leader writes "REVISION ADDRESS" as the value of its own key under the lock. That key goes
 * with its lease, so a deposed leader cannot publish, and a watch sees leaders in their order. */
#include "leader.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "process.h"

/* The lock that `run` gives to `etcdctl lock`, as the prefix of its keys. */
#define LOCK_PREFIX "resource-manager/"

struct following {
	struct rpost_ref follower;
	leader_fn *on_leader;
};

static bool parse_revision(const char *text, uint64_t *revision)
{
	return text && g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT64, revision, NULL);
}

bool leader_from_lock(struct rpost_node *node, struct leader *leader)
{
	if (!getenv("ETCD_LOCK_KEY") ||
	    !parse_revision(getenv("ETCD_LOCK_REV"), &leader->revision)) {
		say("this process holds no lock; start it with `etcdctl lock resource-manager --`");
		return false;
	}
	g_strlcpy(leader->address, rpost_node_identity(node)->address, sizeof(leader->address));
	return true;
}

bool leader_publish(const struct leader *leader)
{
	g_autofree char *value =
		g_strdup_printf("%" G_GUINT64_FORMAT " %s", leader->revision, leader->address);
	char *command[] = {
		"etcdctl", "put", "--ignore-lease", getenv("ETCD_LOCK_KEY"), value, NULL
	};
	g_autoptr(GError) error = NULL;
	int status;

	if (g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL,
			 NULL, NULL, NULL, NULL, &status, &error) &&
	    g_spawn_check_wait_status(status, &error))
		return true;
	say("cannot publish this leader, as the lock is lost or etcd is down: %s", error->message);
	return false;
}

int leader_announce(struct rpost_ref follower, leader_fn *on_leader, const struct leader *leader)
{
	struct rpost_task task = RPOST_TASK_INIT;

	task.run = on_leader;
	task.context = g_memdup2(leader, sizeof(*leader));
	task.release = g_free;
	task.unfenced = true;
	int status = rpost_schedule(follower, &task, NULL);
	if (status)
		g_free(task.context);
	return status;
}

/* A watch prints three lines an event: what happened, the key and the value. Only a leader's value
 * is a number and one more word. */
static gboolean read_watch(GIOChannel *watch, GIOCondition condition, void *context)
{
	const struct following *following = context;
	g_autofree char *line = NULL;
	struct leader leader;

	(void)condition;
	if (g_io_channel_read_line(watch, &line, NULL, NULL, NULL) != G_IO_STATUS_NORMAL) {
		say("`etcdctl watch` has ended; check that etcd runs at $ETCDCTL_ENDPOINTS");
		process_quit(EXIT_FAILURE);
		return G_SOURCE_REMOVE;
	}
	g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 2);
	if (g_strv_length(words) == 2 && parse_revision(words[0], &leader.revision)) {
		g_strlcpy(leader.address, words[1], sizeof(leader.address));
		if (leader_announce(following->follower, following->on_leader, &leader))
			process_quit(EXIT_FAILURE);
	}
	return G_SOURCE_CONTINUE;
}

/* The watch ends with this process, and not before it on a signal to the whole group. */
static void die_with_parent(void *context)
{
	(void)context;
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool leader_follow(struct rpost_ref follower, leader_fn *on_leader)
{
	/* From the first revision, so that a leader that came before the watch is not missed. */
	char *command[] = { "etcdctl", "watch", "--rev=1", "--prefix", LOCK_PREFIX, NULL };
	struct following following = { follower, on_leader };
	g_autoptr(GError) error = NULL;
	int output;

	if (!g_spawn_async_with_pipes(NULL, command, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
				      die_with_parent, NULL, NULL, NULL, &output, NULL, &error)) {
		say("%s; install etcd-client", error->message);
		return false;
	}
	g_autoptr(GIOChannel) watch = g_io_channel_unix_new(output);
	g_io_add_watch_full(watch, G_PRIORITY_DEFAULT, G_IO_IN | G_IO_HUP, read_watch,
			    g_memdup2(&following, sizeof(following)), g_free);
	return true;
}

int leader_connect(struct rpost_endpoint *self, const struct leader *leader,
		   struct resource_manager_gateway *gateway)
{
	g_autofree char *address = g_strconcat(leader->address, "/" RESOURCE_MANAGER_NAME, NULL);
	struct rpost_error error;

	rpost_ref_release(gateway->to.ref);
	*gateway = resource_manager_by_name(rpost_node_of(self), address, &error);
	if (gateway->status)
		say("cannot reach the leader: %s", error.text);
	gateway->to.fence = leader_fence(leader);
	/* All that is said to a leader is said again soon, so a late copy is of no use. */
	gateway->timeout_ns = gateway->ttl_ns = HEARTBEAT_TIMEOUT;
	return gateway->status;
}

/* What a link leaves behind: files, mappings and fds. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "local.h"

static size_t mapped_rings(pid_t pid)
{
	FILE *maps = fopen(text_new("/proc/%d/maps", pid), "re");
	size_t count = 0;
	char line[512];

	if (!maps)
		fail_at(SOURCE_LINE(maps), "%s", strerror(errno));
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "/memfd:fabrt") != NULL;
	fclose(maps);
	return count;
}

static void uncover(void *path)
{
	assert_ok(umount2(path, MNT_DETACH));
}

static void cover_with_empty_directory(const char *path)
{
	if (mount("tmpfs", path, "tmpfs", 0, NULL) < 0)
		cr_skip_test("cannot mount a tmpfs on %s: %s", path, strerror(errno));
	defer(uncover, (void *)path);
}

static void assert_is_empty(const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		fail_at(SOURCE_LINE(directory), "%s", strerror(errno));
	for (struct dirent *file = readdir(directory); file; file = readdir(directory))
		cr_assert(strcmp(file->d_name, ".") == 0 || strcmp(file->d_name, "..") == 0,
			  "%s is left in %s", file->d_name, path);
	closedir(directory);
}

Scenario(traces, a_killed_peer_leaves_no_file_or_mapping)
{
	struct target *target;
	struct bulk *bulk;

	use_provider("local");
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		cr_skip_test("cannot make a mount namespace: %s", strerror(errno));
	cover_with_empty_directory("/dev/shm");
	assert_ok(chdir("/dev/shm")); /* The tmpfs is then both sides' working directory too. */
	target = target_spawn("127.0.0.1:0", LONG_TIMEOUT);
	pair_form(runtime_open(LONG_TIMEOUT), target);
	cover_with_empty_directory("/tmp"); /* Mount this only now, because the test programs may be
					       under that path. */
	pair.peer = connect_now(pair.rt, target->address);

	bulk = bulk_frozen(WE_WRITE);
	target_kill(target);
	assert_ends(bulk->outcome, -ECONNRESET);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(mapped_rings(getpid()), 0);
	assert_is_empty("/dev/shm");
	assert_is_empty("/tmp");
}

Scenario(traces, a_disconnect_leaves_no_mapping_or_fd_on_either_side)
{
	size_t fds, target_fds;

	open_local_pair(LONG_TIMEOUT);
	assert_echoes(pair.rt, pair.peer);
	fds = open_fds(getpid());
	target_fds = open_fds(pair.target->pid);
	for (size_t i = 0; i < 2; i++) {
		in_case("%s hangs up", i ? "the listener" : "the dialler");
		pair.peer = connect_now(pair.rt, pair.target->address);
		assert_carries_data(pair.peer, pair.key);
		assert_equal(mapped_rings(getpid()), 4);
		assert_equal(mapped_rings(pair.target->pid), 4);
		assert_ok(i ? fabrt_send(pair.rt, pair.peer, METHOD_DISCONNECT, NULL, 0, NULL)
			    : fabrt_disconnect(pair.rt, pair.peer));
		turn_until(open_fds(getpid()) == fds && mapped_rings(getpid()) == 2);
		turn_until(open_fds(pair.target->pid) == target_fds &&
			   mapped_rings(pair.target->pid) == 2);
	}
}

Scenario(traces, a_forked_child_has_neither_the_mappings_nor_the_fds)
{
	size_t fds, child_fds, child_rings;
	fabrt_t *rt;
	pid_t child;
	int status;

	use_provider("local");
	fds = open_fds(getpid()) - 1; /* Not counting the fd that lists the directory. */
	rt = runtime_open(NULL);
	assert_echoes(rt, connect_now(rt, loopback_address(fabrt_listen(rt, "127.0.0.1:0"))));
	assert_equal(mapped_rings(getpid()), 4);

	child = fork_dependent();
	if (child == 0)
		_exit(raise(SIGSTOP));
	assert_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, WUNTRACED)), child);
	child_fds = open_fds(child);
	child_rings = mapped_rings(child);
	assert_ok(kill(child, SIGKILL));
	assert_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	assert_equal(child_rings, 0);
	assert_equal(child_fds, fds);
}

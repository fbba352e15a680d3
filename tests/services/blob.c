/* Each test works in a folder of its own, with the blobs in store/. BLOB_TEST_MIB sets the size of
 * the file that blob/copies_a_file_in_and_out_in_bounded_memory copies, and TMPDIR where. */
#include "../../examples/blob/protocol.h"
#include "direct.h"
#include "steps.h"

#include <criterion/criterion.h>

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLIENT "BLOB_CLIENT 127.0.0.1:%d "
#define MIB (UINT64_C(1) << 20)
/* More chunks than a client has in flight at once, and a partial last chunk. */
#define SIZE (8 * MIB + 12345)

static struct program server, client, other;
static int port, keyboard;
static char folder[4096];

static void make_file(const char *path, uint64_t size, uint64_t seed)
{
	static uint64_t words[MIB / sizeof(uint64_t)];
	FILE *file = fopen(path, "w");

	cr_assert_not_null(file);
	for (uint64_t at = 0; at < size; at += MIB) {
		for (size_t i = 0; i < sizeof words / sizeof *words; i++)
			words[i] = seed = seed * 6364136223846793005 + 1442695040888963407;
		cr_assert_eq(fwrite(words, size - at < MIB ? size - at : MIB, 1, file), 1);
	}
	cr_assert_eq(fclose(file), 0);
}

static void assert_same(const char *path, const char *other_path)
{
	static char bytes[MIB], other_bytes[MIB];
	FILE *file = fopen(path, "r"), *other_file = fopen(other_path, "r");
	size_t len;

	cr_assert(file && other_file, "%s or %s is missing", path, other_path);
	do {
		len = fread(bytes, 1, MIB, file);
		cr_assert(fread(other_bytes, 1, MIB, other_file) == len &&
				  !memcmp(bytes, other_bytes, len),
			  "%s and %s differ", path, other_path);
	} while (len > 0);
	fclose(file);
	fclose(other_file);
}

static size_t count_files(const char *path)
{
	DIR *listing = opendir(path);
	size_t count = 0;

	cr_assert_not_null(listing);
	while (readdir(listing))
		count++;
	closedir(listing);
	return count - 2;
}

static void start_server(void)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(folder, sizeof folder, "%s/fabrt-blob-XXXXXX", tmp ? tmp : "/tmp");
	cr_assert(mkdtemp(folder) && chdir(folder) == 0 && mkdir("store", 0700) == 0);
	make_file("old", 100, 1);
	make_file("new", SIZE, 2);
	keyboard = attach_keyboard();
	program_start(&server, "BLOB_SERVER 127.0.0.1:0 store --workers 2");
	port = program_port(&server);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file;
	(void)kind;
	(void)place;
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

TestSuite(blob, .init = start_server, .fini = remove_folder);

static void put(const char *path, const char *name)
{
	program_run(&other, CLIENT "put %s %s", port, path, name);
	assert_succeeded(&other);
}

static void assert_holds(const char *name, const char *path)
{
	program_run(&other, CLIENT "get %s copy", port, name);
	assert_succeeded(&other);
	assert_same("copy", path);
}

static void hold_midway(const char *command)
{
	program_start(&client, CLIENT "%s --step", port, command);
	await_printed(&client, "copied 1 MiB");
}

/* The peak memory of the largest program that has ended so far. */
static long peak_memory_mib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return usage.ru_maxrss / 1024;
}

/* The copy may take longer than program_wait allows. */
static void copy_at_length(const char *verb, const char *operands)
{
	program_start(&client, CLIENT "%s %s", port, verb, operands);
	waitid(P_PID, (id_t)client.pid, &(siginfo_t){0}, WEXITED | WNOWAIT);
	assert_finishes(&client, "copied ");
	cr_log_info("%s", client.out);
}

Test(blob, copies_a_file_in_and_out_in_bounded_memory)
{
	const char *asked = getenv("BLOB_TEST_MIB");
	uint64_t size = (asked ? strtoull(asked, NULL, 10) : 96) * MIB + 1;

	put("new", "small");
	long peak_for_small = peak_memory_mib();

	make_file("large", size, 3);
	copy_at_length("put", "large large");
	copy_at_length("get", "large copy");
	assert_same("copy", "large");
	program_stop(&server, SIGTERM);
	cr_log_info("peak memory: %ld MiB", peak_memory_mib());
	cr_assert_lt(peak_memory_mib(), peak_for_small + 48);
}

Test(blob, prints_progress_and_the_checksum_of_the_whole_file)
{
	static char bytes[SIZE];
	char checksum[64];
	int fd = open("new", O_RDONLY);

	cr_assert(fd >= 0 && read(fd, bytes, SIZE) == (ssize_t)SIZE);
	XXH128_hash_t hash = XXH3_128bits(bytes, SIZE);
	snprintf(checksum, sizeof checksum, "XXH128 %016" PRIx64 "%016" PRIx64 "\n", hash.high64,
		 hash.low64);

	put("new", "blob");
	assert_printed(&other, "copied 1 MiB (12%)\n");
	assert_printed(&other, checksum);
	assert_holds("blob", "new");
	assert_printed(&other, checksum);
	program_stop(&server, SIGINT);
}

Test(blob, replaces_a_blob_and_a_file_with_an_empty_one)
{
	make_file("empty", 0, 0);
	make_file("copy", 100, 4);
	put("old", "blob");
	put("empty", "blob");
	assert_holds("blob", "empty");
	program_stop(&server, SIGTERM);
}

Test(blob, a_killed_upload_leaves_the_old_blob_and_nothing_else)
{
	put("old", "blob");
	/* The input is endless, so chunks are in flight whenever the client is killed. */
	program_start(&client, CLIENT "put /dev/zero blob", port);
	await_printed(&client, "copied ");
	program_kill(&client);
	await_printed(&server, "gave up on 'blob'");

	cr_assert_eq(count_files("store"), 1);
	assert_holds("blob", "old");
	put("new", "blob");
	assert_holds("blob", "new");
	program_stop(&server, SIGTERM);
}

Test(blob, an_upload_that_the_disk_refuses_leaves_the_old_blob)
{
	put("old", "blob");
	cr_assert_eq(prlimit(server.pid, RLIMIT_FSIZE, &(struct rlimit){2 * MIB, 2 * MIB}, NULL),
		     0);
	program_run(&client, CLIENT "put new blob", port);
	assert_failed(&client, 1, "cannot store 'blob': File too large");
	cr_assert_eq(count_files("store"), 1);
	assert_holds("blob", "old");
	program_stop(&server, SIGTERM);
}

Test(blob, a_killed_download_leaves_the_file_as_it_was)
{
	put("new", "blob");
	make_file("mine", 100, 1);
	hold_midway("get blob mine");
	program_kill(&client);
	await_printed(&server, "gave up on 'blob'");

	assert_same("mine", "old");
	assert_holds("blob", "new");
	program_stop(&server, SIGTERM);
}

Test(blob, a_download_of_a_damaged_or_missing_blob_leaves_the_file_as_it_was)
{
	put("new", "blob");
	int fd = open("store/blob", O_WRONLY);
	cr_assert(fd >= 0 && pwrite(fd, "rot", 3, 5 * MIB) == 3);
	make_file("mine", 100, 1);
	size_t files = count_files(".");

	program_run(&client, CLIENT "get blob mine", port);
	assert_failed(&client, 1, "does not match its checksum");
	program_run(&client, CLIENT "get blub mine", port);
	assert_failed(&client, 1, "no such blob");
	assert_same("mine", "old");
	cr_assert_eq(count_files("."), files);
	program_stop(&server, SIGTERM);
}

Test(blob, a_download_keeps_links_and_modes_and_replaces_only_regular_files)
{
	struct stat file;

	put("new", "blob");
	cr_assert(chmod("old", 0600) == 0 && symlink("old", "copy") == 0);
	assert_holds("blob", "new");
	assert_same("old", "new");
	cr_assert(stat("old", &file) == 0 && (file.st_mode & 0777) == 0600);

	cr_assert_eq(mkfifo("fifo", 0600), 0);
	program_run(&client, CLIENT "get blob fifo", port);
	assert_failed(&client, 2, "no regular file");
	program_stop(&server, SIGTERM);
}

Test(blob, a_download_sees_one_version_while_another_client_replaces_it)
{
	put("new", "blob");
	hold_midway("get blob mine");
	put("old", "blob");
	close(keyboard);
	assert_finishes(&client, "got ");
	assert_same("mine", "new");
	assert_holds("blob", "old");
	program_stop(&server, SIGTERM);
}

Test(blob, names_stay_within_the_folder)
{
	static const char *const commands[] = {"put old ../new", "get ../new mine", "put old a/b",
					       "put old ..", "put old ''"};

	for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
		program_run(&client, CLIENT "%s", port, commands[i]);
		assert_failed(&client, 1, "choose a name");
	}
	program_run(&client, CLIENT "put old %0256d", port, 0);
	assert_failed(&client, 1, "choose a name");
	cr_assert_eq(count_files("store"), 0);

	cr_assert_eq(symlink("../new", "store/link"), 0);
	program_run(&client, CLIENT "get link mine", port);
	assert_failed(&client, 1, "cannot read 'link'");
	program_stop(&server, SIGTERM);
}

Test(blob, drain_finishes_an_upload_and_a_download)
{
	static struct program downloader;

	put("new", "first");
	hold_midway("put new second");
	program_start(&downloader, CLIENT "get first mine --step", port);
	await_printed(&downloader, "copied 1 MiB");
	start_drain(&server);
	program_run(&other, CLIENT "put old third", port);
	assert_failed(&other, 1, "Start blob-server");

	close(keyboard);
	assert_finishes(&client, "put ");
	assert_finishes(&downloader, "got ");
	assert_finishes(&server, "drained\n");
	assert_same("mine", "new");
	assert_same("store/first", "store/second");
}

Test(blob, an_interrupted_drain_leaves_no_partial_blob)
{
	hold_midway("put new blob");
	start_drain(&server);
	program_stop(&server, SIGTERM);
	close(keyboard);
	program_wait(&client);
	assert_failed(&client, 1, "server has stopped");
	cr_assert_eq(count_files("store"), 0);
}

Test(blob, a_request_that_is_wrong_ends_the_upload_and_stores_nothing)
{
	struct direct direct = direct_open(port);
	struct chunk keyless = {.len = htole64(1)}, huge = {.len = htole64(BLOB_CHUNK_MAX + 1)};
	XXH128_canonical_t wrong = {{0}};
	const struct {
		uint32_t method;
		const void *data;
		size_t len;
		const char *why;
	} mistakes[] = {
		{BLOB_COMMIT, &wrong, sizeof wrong, "another checksum"},
		{BLOB_COMMIT, NULL, 0, "malformed"},
		{BLOB_APPEND, &keyless, sizeof keyless, "key"},
		{BLOB_APPEND, &huge, sizeof huge, "malformed"},
		{BLOB_FETCH, &keyless, sizeof keyless, "out of turn"},
	};

	for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
		assert_accepts(direct, BLOB_PUT, "blob", 4);
		assert_refuses(direct, mistakes[i].method, mistakes[i].data, mistakes[i].len,
			       mistakes[i].why);
		assert_refuses(direct, BLOB_COMMIT, &wrong, sizeof wrong, "no transfer");
	}
	fabrt_close(direct.rt);
	program_stop(&server, SIGTERM);
	cr_assert_eq(count_files("store"), 0);
}

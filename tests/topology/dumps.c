/* fabrt topo on dumps of real machines, which are kept outside the project. */
#include "program.h"

#include <criterion/criterion.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	ROWS = 70,
	MAX_ROWS = 256,
};

/* The first three columns. */
struct table {
	size_t count;
	struct row {
		char file[64], device[32], detail[256];
	} rows[MAX_ROWS];
};

static const char *folder(void)
{
	const char *given = getenv("FABRT_TOPOLOGIES");

	return given && *given ? given : USUAL_DUMPS;
}

static void read_table(const char *name, struct table *table)
{
	FILE *file = fopen(name, "r");

	cr_assert_not_null(file, "%s is missing", name);
	for (struct row *row = table->rows;
	     fscanf(file, "%63s %31s %255s%*[^\n]", row->file, row->device, row->detail) == 3;
	     row++)
		cr_assert_lt(++table->count, MAX_ROWS);
	cr_assert(feof(file), "%s has a bad row after %zu", name, table->count);
	fclose(file);
}

/* Last to first: the order in which they are named must not matter. */
static void list_nics(const struct table *nics, const char *file, char *text, size_t size)
{
	size_t used = 0;

	for (size_t i = nics->count; i-- > 0;) {
		if (strcmp(nics->rows[i].file, file) == 0)
			used += (size_t)snprintf(text + used, size - used, "%s%s", used ? "," : "",
						 nics->rows[i].device);
		cr_assert_lt(used, size);
	}
}

/* Returns how many rows it has matched, from @p first on. */
static size_t check_machine(const struct row *first, const struct table *nics)
{
	static struct program topo;
	char list[640] = "", wanted[sizeof topo.out] = "";
	size_t rows = 0, used = 0;

	for (; strcmp(first[rows].file, first->file) == 0; rows++) {
		used += (size_t)snprintf(wanted + used, sizeof wanted - used, "%s\t%s\n",
					 first[rows].device, first[rows].detail);
		cr_assert_lt(used, sizeof wanted);
	}
	list_nics(nics, first->file, list, sizeof list);
	program_run(&topo, "TOOL topo --xml %s --nics %s --tsv", first->file, list);
	assert_succeeded(&topo);
	cr_assert_str_eq(topo.out, wanted, "%s gives\n%sand not\n%s", first->file, topo.out,
			 wanted);
	return rows;
}

Test(dumps, give_every_expected_row)
{
	static struct table nics, expected;
	size_t matched = 0;

	if (access(folder(), R_OK) < 0)
		cr_skip_test("there are no dumps in %s: set FABRT_TOPOLOGIES", folder());
	cr_assert_eq(chdir(folder()), 0);
	read_table("nics.tsv", &nics);
	read_table("expected.tsv", &expected);
	while (matched < expected.count)
		matched += check_machine(&expected.rows[matched], &nics);
	cr_assert_eq(matched, ROWS);
}

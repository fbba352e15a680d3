#include "core/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/clock.h"

bool tracing;

static void print_line(const char *lead, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void print_line(const char *lead, const char *format, va_list arguments)
{
	fprintf(stderr, "%12.3f ms  %s", (double)clock_now() / MILLISECOND, lead);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void report_line(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line("", format, arguments);
	va_end(arguments);
}

void report_failure(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line("BROKEN: ", format, arguments);
	va_end(arguments);
	_Exit(EXIT_FAILURE);
}

const char *status_name(int status)
{
	const char *name = status == 0 ? "ok" : strerrorname_np(-status);
	return name ? name : "no errno";
}

/* ---- The tally ---- */

enum {
	CELLS = 1021,
	LINE_WIDTH = 100,
	ROW_WIDTH = 12
};

struct cell {
	const char *row, *column;
	uint64_t count;
};

/* A hash table, keyed by the addresses of the names. A fork keeps those addresses. */
static struct cell *cells;
static bool is_paused;

void tally_open(void)
{
	cells = mmap(NULL, CELLS * sizeof *cells, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(cells != MAP_FAILED, "no memory for the tally");
}

void tally_pause(bool paused)
{
	is_paused = paused;
}

void tally(const char *row, const char *column)
{
	size_t at = ((uintptr_t)row * 31 + (uintptr_t)column) % CELLS;
	while (cells[at].row && (cells[at].row != row || cells[at].column != column))
		at = (at + 1) % CELLS;
	if (!is_paused)
		cells[at] = (struct cell){row, column, cells[at].count + 1};
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;
	if (!a->row || !b->row)
		return !a->row - !b->row;
	int order = strcmp(a->row, b->row);
	return order ? order : strcmp(a->column, b->column);
}

void tally_print(void)
{
	qsort(cells, CELLS, sizeof *cells, compare_cells);
	int width = 0;
	for (struct cell *cell = cells; cell->row; cell++) {
		/* The same string literal in two files can have two addresses. */
		if (compare_cells(cell, cell + 1) == 0) {
			cell[1].count += cell->count;
			continue;
		}
		if (width == 0)
			width = printf("%-*s", ROW_WIDTH, cell->row);
		else if (width + (int)strlen(cell->column) + 12 > LINE_WIDTH)
			width = printf("\n%*s", ROW_WIDTH, "");
		width += printf("  %s %" PRIu64, cell->column, cell->count);
		if (!cell[1].row || strcmp(cell->row, cell[1].row) != 0) {
			putchar('\n');
			width = 0;
		}
	}
}

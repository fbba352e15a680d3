#include "report.h"

#include <inttypes.h>
#include <stdio.h>

static double operations_per_second(const struct measurement *measured)
{
	return (double)measured->operations / measured->seconds;
}

static double megabytes_per_second(const struct plan *plan, const struct measurement *measured)
{
	return operations_per_second(measured) * (double)plan_operation_bytes(plan) / 1e6;
}

/* As --size takes it, such as "8" or "1M"; a vector is "256x4K". */
static void format_size(char *text, size_t room, const struct plan *plan)
{
	static const char *const suffixes[] = {"", "K", "M", "G"};
	uint64_t size = plan->size;
	size_t scale = 0;

	for (; size > 0 && size % 1024 == 0 && scale < 3; scale++)
		size /= 1024;
	if (plan->workload == WORKLOAD_PAGES)
		snprintf(text, room, "%" PRIu64 "x%" PRIu64 "%s", plan->pages, size,
			 suffixes[scale]);
	else
		snprintf(text, room, "%" PRIu64 "%s", size, suffixes[scale]);
}

void report_heading(void)
{
	printf("%-8s %8s %7s %11s %9s %10s %10s %11s %11s\n", "workload", "size", "window", "ops/s",
	       "MB/s", "p50 us", "p99 us", "client CPU", "server CPU");
}

void report_row(const struct plan *plan, const struct measurement *measured)
{
	double rate = operations_per_second(measured);
	char size[48];

	format_size(size, sizeof size, plan);
	printf("%-8s %8s %7" PRIu64 " %11.*f %9.1f %10.1f %10.1f %10.0f%% %10.0f%%\n",
	       workload_name(plan->workload), size, plan->window, rate < 100 ? 2 : 0, rate,
	       megabytes_per_second(plan, measured), measured->p50_us, measured->p99_us,
	       measured->client_cpu_percent, measured->server_cpu_percent);
}

void report_json(const struct plan *plan, const struct measurement *measured)
{
	printf("{\"workload\":\"%s\"", workload_name(plan->workload));
	printf(",\"memory\":\"%s\"", memory_kind_name(plan->memory));
	printf(",\"size\":%" PRIu64, plan->size);
	printf(",\"pages\":%" PRIu64, plan->pages);
	printf(",\"window\":%" PRIu64, plan->window);
	printf(",\"operations\":%" PRIu64, measured->operations);
	printf(",\"seconds\":%.9f", measured->seconds);
	printf(",\"ops_per_second\":%.3f", operations_per_second(measured));
	printf(",\"mb_per_second\":%.3f", megabytes_per_second(plan, measured));
	printf(",\"p50_us\":%.3f", measured->p50_us);
	printf(",\"p99_us\":%.3f", measured->p99_us);
	printf(",\"latency_samples\":%" PRIu64, measured->latency_samples);
	printf(",\"client_cpu_percent\":%.1f", measured->client_cpu_percent);
	printf(",\"server_cpu_percent\":%.1f}\n", measured->server_cpu_percent);
}

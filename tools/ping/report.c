#include "report.h"

#include "../cli.h"
#include "../json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *advice_on_connect(int status)
{
	switch (status) {
	case -ECONNREFUSED:
		return "start the server, or check the port; one that listens on 127.0.0.1 is not "
		       "reached from other hosts";
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return "check the host's name, and this host's route to it";
	case -EACCES:
		return "give this side the server's secret, or none if that has none: set "
		       "FABRT_SECRET_FILE, or -o secret_file=FILE";
	case -ENODEV:
		return "run 'fabrt info' on both hosts, and name a provider and endpoint that both "
		       "have, as in -o provider=tcp";
	case -EPROTO:
		return "check the port: it must be the one that fabrt_listen returned";
	case -EPROTONOSUPPORT:
		return "compare 'fabrt --version' on both hosts";
	case -EBUSY:
		return "raise max_peers on the server, or wait until a peer has left";
	case -ETIMEDOUT:
	case -EHOSTDOWN:
		return "check that the server turns its loop, and that no firewall blocks its port "
		       "or those of its rails, which rail_port fixes";
	default:
		return "run the server with FABRT_LOG=warn; if a firewall is between, it must let "
		       "the ports of its rails through, which rail_port fixes";
	}
}

/* NULL if there is nothing to add to the error. */
static const char *advice(const struct probe *probe)
{
	if (probe->status == 0 || probe->status == -EINTR || probe->stage == STAGE_ADDRESSING)
		return NULL;
	if (probe->stage == STAGE_OPENING)
		return "run 'fabrt info' with the same settings, to see what this host offers";
	if (probe->stage == STAGE_CONNECTING)
		return advice_on_connect(probe->status);
	if (probe->status == -ETIMEDOUT || probe->status == -EHOSTDOWN)
		return "the server has stopped turning its loop, or is cut off: look for a "
		       "callback "
		       "that blocks";
	return "the server has closed the connection, or died: see its log";
}

static double in_us(uint64_t ns)
{
	return (double)ns / 1e3;
}

/* Percentiles are rounded, and must not seem to lie outside the exact extremes. */
static double percentile_us(const struct probe *probe, unsigned percent)
{
	uint64_t ns = latency_percentile(&probe->round_trips, percent);

	return in_us(ns < probe->least_ns  ? probe->least_ns
		     : ns > probe->most_ns ? probe->most_ns
					   : ns);
}

void ping_report_connected(const struct probe *probe)
{
	printf("%s: up in %.1f ms on %s (%s), with %zu rail%s here and %zu there\n", probe->address,
	       (double)probe->connect_ns / 1e6, probe->provider, probe->endpoint, probe->rails_here,
	       probe->rails_here == 1 ? "" : "s", probe->rails_there);
	fflush(stdout);
}

void ping_report_answer(const struct probe *probe, uint64_t ns)
{
	printf("answer %" PRIu64 ": %.1f us\n", probe->round_trips.samples, in_us(ns));
	fflush(stdout);
}

void ping_report_summary(const struct probe *probe)
{
	uint64_t answers = probe->round_trips.samples;

	if (answers > 0)
		printf("%" PRIu64 " answer%s: min %.1f, median %.1f, p99 %.1f, max %.1f us\n",
		       answers, answers == 1 ? "" : "s", in_us(probe->least_ns),
		       percentile_us(probe, 50), percentile_us(probe, 99), in_us(probe->most_ns));
}

void ping_report_json(const struct probe *probe)
{
	struct json json = {0};

	json_open(&json, NULL, '{');
	json_bool(&json, "ok", probe->status == 0);
	json_text(&json, "address", probe->address);
	if (probe->status < 0) {
		json_text(&json, "status", strerrorname_np(-probe->status));
		json_text(&json, "error", probe->error);
		json_text(&json, "advice", advice(probe));
	}
	if (probe->stage == STAGE_PINGING) {
		json_text(&json, "provider", probe->provider);
		json_text(&json, "endpoint", probe->endpoint);
		json_count(&json, "rails_here", probe->rails_here);
		json_count(&json, "rails_there", probe->rails_there);
		json_real(&json, "connect_us", in_us(probe->connect_ns));
	}
	json_count(&json, "answers", probe->round_trips.samples);
	if (probe->round_trips.samples > 0) {
		json_real(&json, "min_us", in_us(probe->least_ns));
		json_real(&json, "p50_us", percentile_us(probe, 50));
		json_real(&json, "p99_us", percentile_us(probe, 99));
		json_real(&json, "max_us", in_us(probe->most_ns));
	}
	json_close(&json, '}');
}

void ping_report_failure(const struct probe *probe)
{
	fflush(stdout); /* so that this comes last, even through a pipe */
	complain("%s", probe->error);
	if (advice(probe))
		complain("%s", advice(probe));
}

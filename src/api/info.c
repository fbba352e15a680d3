/* <fabrt/info.h> */
#include <hwloc.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/runtime.h"
#include "mem/driver.h"
#include "rail/fabric/provider.h"
#include "rail/survey.h"
#include "runtime/backend.h"
#include "runtime/heap.h"

#define TEXT(token) #token
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *fabrt_version(void)
{
	return DOTTED(FABRT_VERSION_MAJOR, FABRT_VERSION_MINOR, FABRT_VERSION_PATCH);
}

static void report_libraries(const struct survey *survey)
{
	char libfabric[16];
	provider_library_version(libfabric, sizeof libfabric);
	const struct {
		const char *name, *version;
	} libraries[] = {
		{"fabrt", fabrt_version()},
		{"libfabric", libfabric},
		{"liburing", LIBURING_BUILT_ON},
		{"hwloc", HWLOC_VERSION},
		{"libsodium", sodium_version_string()},
	};
	for (size_t i = 0; i < COUNT_OF(libraries); i++)
		survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_LIBRARY,
							.name = libraries[i].name,
							.version = libraries[i].version});
}

static int try_reactor(const struct settings *settings, uint64_t choice, const char *name)
{
	if (settings->reactor != REACTOR_AUTO && settings->reactor != choice)
		return fail(-ECANCELED, "the settings leave it out: set reactor=%s", name);
	struct reactor *reactor;
	int rc = reactor_open(&reactor, &(struct settings){.reactor = choice});
	if (rc == 0)
		reactor_close(reactor);
	return rc;
}

static void report_reactor(const struct survey *survey, const struct settings *settings,
			   uint64_t choice, const char *name)
{
	int rc = try_reactor(settings, choice, name);
	survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_REACTOR,
						.status = rc,
						.detail = rc < 0 ? error_text() : NULL,
						.name = name});
}

static void report_variables(const struct survey *survey, const struct settings *settings)
{
	for (char **entry = environ; entry && *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (!equals || !equals[1] ||
		    strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
			continue;
		char name[128];
		snprintf(name, sizeof name, "%.*s", (int)(equals - *entry), *entry);
		int rc = settings_check_variable(settings, name);
		survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_VARIABLE,
							.status = rc,
							.detail = rc < 0 ? error_text() : NULL,
							.name = name});
	}
}

static void report_setting(void *survey, const char *key, const char *value, const char *source)
{
	survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_SETTING,
						.name = key,
						.value = value,
						.source = source});
}

/* This needs no loop, since a loop does not open if the reactor in the settings is forbidden. */
static int report_settings_and_reactors(struct survey *survey, const char *options)
{
	struct settings settings = {0};
	int rc = settings_load(&settings, options);
	char why[ERROR_TEXT_SIZE];
	snprintf(why, sizeof why, "%s", error_text());
	report_variables(survey, &settings);
	if (rc == 0) {
		settings_each(&settings, report_setting, survey);
		report_reactor(survey, &settings, REACTOR_IO_URING, uring_backend.name);
		report_reactor(survey, &settings, REACTOR_EPOLL, epoll_backend.name);
	}
	sodium_memzero(&settings, sizeof settings);
	return rc < 0 ? fail(rc, "%s", why) : 0;
}

static void report_excluded(const struct survey *survey, const struct transport *transport)
{
	survey_unusable(survey, &transport->offer,
			fail(-ECANCELED, "the settings leave it out: set provider=auto"));
}

static void survey_providers(const struct survey *survey)
{
	const struct settings *settings = &survey->loop->settings;
	struct transport local, last_resort;
	bool has_local = local_discover(&local), has_socket = socket_discover(&last_resort);
	if (has_local && allows_local(settings))
		survey_transport(survey, &local, NULL, 0);
	fabric_survey(survey);
	if (has_socket && allows_socket(settings))
		survey_transport(survey, &last_resort, NULL, 0);
	if (has_local && !allows_local(settings))
		report_excluded(survey, &local);
	if (has_socket && !allows_socket(settings))
		report_excluded(survey, &last_resort);
}

static int report_providers(struct survey *survey, const char *options)
{
	struct loop *loop = heap_alloc_zeroed(sizeof *loop);
	if (!loop)
		return fail(-ENOMEM, "no memory for a survey");
	int rc = loop_open(loop, NULL, options, OP_SIZE);
	if (rc == 0) {
		survey->loop = loop;
		survey_providers(survey);
		loop_close(loop);
	}
	sodium_memzero(loop, sizeof *loop);
	heap_free(loop);
	return rc;
}

static void report_devices(const struct survey *survey, const struct driver *driver)
{
	void *library = library_find(driver->libraries);
	int rc = library ? driver->survey(library, survey) : 0;
	if (rc < 0)
		survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_DEVICE,
							.status = rc,
							.detail = error_text(),
							.name = driver->name});
}

int fabrt_survey(const char *options, fabrt_finding_fn fn, void *arg)
{
	if (!fn)
		return finish_call(fail(-EINVAL, "a survey needs a function to report to"));
	struct survey survey = {.fn = fn, .arg = arg};
	report_libraries(&survey);
	report_devices(&survey, &cuda_driver);
	report_devices(&survey, &gaudi_driver);
	int rc = report_settings_and_reactors(&survey, options);
	return finish_call(rc < 0 ? rc : report_providers(&survey, options));
}

static void describe(struct peer *peer, fabrt_connection_fn fn, void *arg)
{
	const struct rail_set *set = peer->paths.rails;
	uint32_t rails[MAX_RAILS];
	fabrt_connection_t connection = {
		.provider = set->transport->offer.provider,
		.endpoint = endpoint_name(&set->transport->offer),
		.rails = rails,
		.rail_count = min_u64(set->count, MAX_RAILS),
		.far_rail_count = peer->paths.remote_rails,
		.fallback = peer->why,
		.name = peer->control->remote_name,
		.runtime_id = peer->control->remote_runtime_id,
		.outgoing = peer->is_dialler,
	};
	for (size_t i = 0; i < connection.rail_count; i++)
		rails[i] = set->at[i]->index;
	list_each (node, &peer->paths.all)
		connection.link_count += path_is_up(path_at(node));
	fn(arg, &connection);
}

int fabrt_peer_describe(fabrt_t *rt, fabrt_peer_t peer, fabrt_connection_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = check_runtime(rt);
	if (rc == 0 && !fn)
		rc = fail(-EINVAL, "a description needs a function to report to");
	if (rc == 0)
		rc = find_peer(rt, peer, &found);
	if (rc == 0 && !peer_is_up(found))
		rc = fail(-EINPROGRESS, "peer %s is not up yet: wait for the connect's callback",
			  found->address);
	if (rc == 0)
		describe(found, fn, arg);
	return finish_call(rc);
}

int fabrt_ping(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, 0, &found);
	return finish_call(rc < 0 ? rc : outbox_ping(found, op));
}

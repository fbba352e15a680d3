/* Any options give either settings within their limits, or -EINVAL and one line on why. */
#include "runtime/settings.h"

#include "fuzz.h"
#include "runtime/error.h"

static void check_limits(const struct settings *settings)
{
	REQUIRE(settings->provider[0] && memchr(settings->provider, 0, SETTING_TEXT_SIZE));
	REQUIRE(memchr(settings->secret, 0, SETTING_TEXT_SIZE));
	REQUIRE(settings->endpoint <= ENDPOINT_RDM && settings->rma <= RMA_EMULATED);
	REQUIRE(settings->reactor <= REACTOR_EPOLL && settings->log <= LOG_DEBUG);
	REQUIRE(settings->reuse_port <= 1 && settings->allow_anyone <= 1);
	REQUIRE(settings->rail_port <= UINT16_MAX && settings->spin_us <= UINT32_MAX);
	REQUIRE(settings->peer_timeout_ms > 0 && settings->peer_timeout_ms <= UINT32_MAX);
	REQUIRE(settings->queue_ops && settings->queue_bytes && settings->buffer_bytes);
	REQUIRE(settings->max_requests && settings->max_peers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct settings settings;
	error_set("%s", "");
	int rc = settings_parse(&settings, text);
	if (rc == 0)
		check_limits(&settings);
	else
		REQUIRE(rc == -EINVAL && is_one_line(error_text()));
	free(text);
	return 0;
}

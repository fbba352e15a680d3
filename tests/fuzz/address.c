/* Any text gives either an address that survives being written out, or -EINVAL and a line on why.
 */
#include "wire/address.h"

#include "fuzz.h"
#include "runtime/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct address address, again;
	error_set("%s", "");
	int rc = address_parse(text, &address);
	if (rc == 0) {
		char written[ADDRESS_TEXT_SIZE];
		address_format(&address, written);
		REQUIRE(address_parse(written, &again) == 0);
		REQUIRE(again.port == address.port && strcmp(again.host, address.host) == 0);
	} else {
		REQUIRE(rc == -EINVAL && is_one_line(error_text()));
	}
	free(text);
	return 0;
}

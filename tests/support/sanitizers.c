/* UBSan prints a report and carries on unless told otherwise, which would let the test pass. */
const char *__ubsan_default_options(void);

const char *__ubsan_default_options(void)
{
	return "halt_on_error=1:print_stacktrace=1";
}

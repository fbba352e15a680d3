#include <criterion/criterion.h>

Test(good, passes)
{
	cr_assert(true);
}

Test(bad, fails)
{
	cr_assert_fail("the sample fails on purpose");
}

Test(absent, skips)
{
	cr_skip_test("the sample skips on purpose");
}

/* <fabrt/topology.h> */
#include "harness.h"

#include <stdio.h>

struct lines {
	char text[1024];
	size_t used;
};

static void add_line(void *arg, const fabrt_device_t *device)
{
	struct lines *lines = arg;
	char *line = text_new("%s %s %d", device->kind == FABRT_DEVICE_NIC ? "nic" : "accelerator",
			      device->pci, device->numa_node);

	for (size_t i = 0; i < device->rail_count; i++)
		line = text_new("%s r%u", line, device->rails[i]);
	lines->used += (size_t)snprintf(lines->text + lines->used, sizeof lines->text - lines->used,
					"%s\n", line);
	cr_assert_lt(lines->used, sizeof lines->text);
}

Scenario(topology, lists_nics_in_the_order_given_and_then_accelerators)
{
	const char *nics[] = {"80:01.1", "80:01.0"};
	struct lines lines = {0};

	assert_ok(fabrt_topology_of(MACHINES "bond.xml", nics, LENGTH(nics), add_line, &lines));
	cr_assert_str_eq(lines.text, "nic 0000:80:01.1 1 r0\n"
				     "nic 0000:80:01.0 1 r1\n"
				     "accelerator 0000:10:00.0 0 r0 r1\n"
				     "accelerator 0000:80:00.0 1 r0 r1\n");
}

Scenario(topology, lists_accelerators_without_any_nic)
{
	struct lines lines = {0};

	assert_ok(fabrt_topology_of(MACHINES "bond.xml", NULL, 0, add_line, &lines));
	cr_assert_str_eq(lines.text, "accelerator 0000:10:00.0 0\naccelerator 0000:80:00.0 1\n");
}

Scenario(topology, refuses_bad_arguments_and_reports_nothing)
{
	const char *file = MACHINES "bond.xml";
	const char *nics[65] = {"80:01.0", "80:02.0"};
	struct lines lines = {0};

	assert_status(fabrt_topology_of(NULL, nics, 1, add_line, &lines), -EINVAL);
	assert_status(fabrt_topology_of(file, NULL, 1, add_line, &lines), -EINVAL);
	assert_status(fabrt_topology_of(file, nics, 1, NULL, NULL), -EINVAL);
	assert_status(fabrt_topology_of(file, nics, 2, add_line, &lines), -ENODEV);
	assert_status(fabrt_topology_of(file, nics, 3, add_line, &lines), -EINVAL);
	assert_status(fabrt_topology_of(file, nics, 65, add_line, &lines), -EINVAL);
	cr_assert_not_null(strstr(fabrt_error(), "65 NICs"), "%s", fabrt_error());
	assert_status(fabrt_topology_of(MACHINES "absent", nics, 1, add_line, &lines), -ENOENT);
	assert_status(fabrt_topology(NULL, add_line, &lines), -EINVAL);
	assert_status(fabrt_topology(runtime_open(NULL), NULL, NULL), -EINVAL);
	assert_equal(lines.used, 0);
}

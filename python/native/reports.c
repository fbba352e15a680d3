/* Counters and descriptions. libfabrt reports them while it holds its lock, where even making a
 * Python object could start the garbage collector. So each report is first written as text: a row
 * of fields for each item, with a NUL after each field. fabrt/_reports.py reads the rows. */
#include "arguments.h"
#include "core.h"
#include "errors.h"
#include "methods.h"

#include <inttypes.h>

struct report {
	FILE *file;
	char *text;
	size_t len;
};

static bool report_begin(struct report *report)
{
	*report = (struct report){0};
	report->file = open_memstream(&report->text, &report->len);
	return report->file || PyErr_NoMemory();
}

/* Returns the text as bytes, unless @status is a failure or an exception is set. */
static PyObject *report_end(struct report *report, int status)
{
	bool is_complete = !ferror(report->file) & (fclose(report->file) == 0);
	PyObject *result = NULL;
	if (status < 0)
		raise_refusal(status);
	else if (!is_complete)
		PyErr_NoMemory();
	else if (!PyErr_Occurred())
		result = PyBytes_FromStringAndSize(report->text, (Py_ssize_t)report->len);
	free(report->text);
	return result;
}

static void put_text(FILE *file, const char *text)
{
	fprintf(file, "%s%c", text ? text : "", '\0');
}

static void put_unsigned(FILE *file, uint64_t number)
{
	fprintf(file, "%" PRIu64 "%c", number, '\0');
}

static void put_signed(FILE *file, int number)
{
	fprintf(file, "%d%c", number, '\0');
}

static void put_rails(FILE *file, const uint32_t *rails, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(file, "%" PRIu32 " ", rails[i]);
	fputc('\0', file);
}

/* ---- Rows ---- */

static void put_counter(void *file, const char *name, uint64_t value)
{
	put_text(file, name);
	put_unsigned(file, value);
}

static void put_peer(void *file, fabrt_peer_t peer, void *Py_UNUSED(peer_data))
{
	put_unsigned(file, peer.id);
}

static void put_connection(void *file, const fabrt_connection_t *connection)
{
	put_text(file, connection->provider);
	put_text(file, connection->endpoint);
	put_rails(file, connection->rails, connection->rail_count);
	put_unsigned(file, connection->far_rail_count);
	put_unsigned(file, connection->link_count);
	put_text(file, connection->fallback);
	put_text(file, connection->name);
	put_unsigned(file, connection->runtime_id);
	put_signed(file, connection->outgoing);
}

static void put_device(void *file, const fabrt_device_t *device)
{
	put_unsigned(file, device->kind);
	put_signed(file, device->numa_node);
	put_text(file, device->pci);
	put_text(file, device->name);
	put_rails(file, device->rails, device->rail_count);
}

static void put_finding(void *file, const fabrt_finding_t *finding)
{
	put_unsigned(file, finding->kind);
	put_signed(file, -finding->status);
	put_text(file, finding->detail);
	put_text(file, finding->name);
	put_text(file, finding->version);
	put_text(file, finding->endpoint);
	put_text(file, finding->pci);
	put_unsigned(file, finding->native);
	put_signed(file, finding->pins);
	put_unsigned(file, finding->native_from);
	put_text(file, finding->why_staged);
	put_text(file, finding->value);
	put_text(file, finding->source);
}

/* ---- Reports ---- */

PyObject *core_stats(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct report report;
	fabrt_t *rt = core_check((struct core *)self);
	if (!rt || !report_begin(&report))
		return NULL;
	return report_end(&report, fabrt_stats(rt, put_counter, report.file));
}

PyObject *core_peers(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct report report;
	fabrt_t *rt = core_check((struct core *)self);
	if (!rt || !report_begin(&report))
		return NULL;
	return report_end(&report, fabrt_peers(rt, put_peer, report.file));
}

static fabrt_t *begin_for_peer(struct report *report, PyObject *self, PyObject *id,
			       fabrt_peer_t *peer)
{
	fabrt_t *rt = convert_u64(id, &peer->id) ? core_check((struct core *)self) : NULL;
	return rt && report_begin(report) ? rt : NULL;
}

PyObject *core_peer_stats(PyObject *self, PyObject *args)
{
	struct report report;
	fabrt_peer_t peer;
	fabrt_t *rt = begin_for_peer(&report, self, args, &peer);
	return rt ? report_end(&report, fabrt_peer_stats(rt, peer, put_counter, report.file))
		  : NULL;
}

PyObject *core_describe(PyObject *self, PyObject *args)
{
	struct report report;
	fabrt_peer_t peer;
	fabrt_t *rt = begin_for_peer(&report, self, args, &peer);
	return rt ? report_end(&report, fabrt_peer_describe(rt, peer, put_connection, report.file))
		  : NULL;
}

PyObject *core_peer_address(PyObject *self, PyObject *args)
{
	struct report report;
	fabrt_peer_t peer;
	char address[512] = "";
	fabrt_t *rt = begin_for_peer(&report, self, args, &peer);
	if (!rt)
		return NULL;
	int rc = fabrt_peer_address(rt, peer, address, sizeof address);
	put_text(report.file, address);
	return report_end(&report, rc);
}

PyObject *core_topology(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct report report;
	struct slow_call call;
	if (!report_begin(&report))
		return NULL;
	fabrt_t *rt = slow_call_begin(&call, (struct core *)self);
	if (!rt)
		return report_end(&report, 0);
	int rc = fabrt_topology(rt, put_device, report.file);
	slow_call_end(&call);
	return report_end(&report, rc);
}

static PyObject *describe_topology(const char *path, PyObject *tuple, const char **nics)
{
	struct report report;
	Py_ssize_t count = PyTuple_Size(tuple);
	for (Py_ssize_t i = 0; i < count; i++)
		if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &nics[i]))
			return NULL;
	if (!report_begin(&report))
		return NULL;
	PyThreadState *thread = PyEval_SaveThread();
	int rc = fabrt_topology_of(path, nics, (size_t)count, put_device, report.file);
	PyEval_RestoreThread(thread);
	return report_end(&report, rc);
}

PyObject *report_topology_of(PyObject *Py_UNUSED(self), PyObject *args)
{
	const char *path;
	PyObject *tuple;
	if (!PyArg_ParseTuple(args, "yO!:topology_of", &path, &PyTuple_Type, &tuple))
		return NULL;
	const char **nics = PyMem_New(const char *, PyTuple_Size(tuple));
	PyObject *result = nics ? describe_topology(path, tuple, nics) : PyErr_NoMemory();
	PyMem_Free(nics);
	return result;
}

PyObject *report_survey(PyObject *Py_UNUSED(self), PyObject *args)
{
	struct report report;
	const char *options;
	if (!PyArg_ParseTuple(args, "y:survey", &options) || !report_begin(&report))
		return NULL;
	PyThreadState *thread = PyEval_SaveThread();
	int rc = fabrt_survey(options, put_finding, report.file);
	PyEval_RestoreThread(thread);
	return report_end(&report, rc);
}

/* The module fabrt._native, and its type Core. */
#include "errors.h"
#include "methods.h"
#include "registration.h"
#include "ticket.h"

static PyMethodDef core_methods[] = {
	{"dispatch", core_dispatch, METH_VARARGS, NULL},
	{"stop", core_stop, METH_NOARGS, NULL},
	{"serve", core_serve, METH_VARARGS, NULL},
	{"want_events", core_want_events, METH_VARARGS, NULL},
	{"register", core_register, METH_VARARGS, NULL},
	{"alloc", core_alloc, METH_VARARGS, NULL},
	{"send", core_send, METH_VARARGS, NULL},
	{"call", core_call, METH_VARARGS, NULL},
	{"reply", core_reply, METH_VARARGS, NULL},
	{"vector", core_vector, METH_VARARGS, NULL},
	{"strided", core_strided, METH_VARARGS, NULL},
	{"atomic", core_atomic, METH_VARARGS, NULL},
	{"listen", core_listen, METH_VARARGS, NULL},
	{"unlisten", core_unlisten, METH_VARARGS, NULL},
	{"connect", core_connect, METH_VARARGS, NULL},
	{"disconnect", core_disconnect, METH_VARARGS, NULL},
	{"set_paused", core_set_paused, METH_VARARGS, NULL},
	{"watch", core_watch, METH_VARARGS, NULL},
	{"ping", core_ping, METH_VARARGS, NULL},
	{"flush", core_flush, METH_VARARGS, NULL},
	{"drain", core_drain, METH_VARARGS, NULL},
	{"sleep", core_sleep, METH_VARARGS, NULL},
	{"ready", core_ready, METH_VARARGS, NULL},
	{"stats", core_stats, METH_NOARGS, NULL},
	{"peers", core_peers, METH_NOARGS, NULL},
	{"peer_stats", core_peer_stats, METH_O, NULL},
	{"peer_address", core_peer_address, METH_O, NULL},
	{"describe", core_describe, METH_O, NULL},
	{"topology", core_topology, METH_NOARGS, NULL},
	{0},
};

static PyType_Slot core_slots[] = {
	{Py_tp_new, core_construct},
	{Py_tp_dealloc, core_dealloc},
	{Py_tp_methods, core_methods},
	{0},
};

static PyType_Spec core_spec = {
	.name = "fabrt._native.Core",
	.basicsize = sizeof(struct core),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = core_slots,
};

static PyMethodDef functions[] = {
	{"topology_of", report_topology_of, METH_VARARGS, NULL},
	{"survey", report_survey, METH_VARARGS, NULL},
	{0},
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "fabrt._native",
	.m_doc = "The binding of libfabrt. Only the package fabrt should use it.",
	.m_size = -1,
	.m_methods = functions,
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
	*type = (PyTypeObject *)PyType_FromSpec(spec);
	return *type && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);
	if (module && errors_init() && core_watch_forks() &&
	    add_type(module, &core_spec, &core_type) &&
	    add_type(module, &memory_spec, &memory_type) &&
	    add_type(module, &mailbox_spec, &mailbox_type) &&
	    add_type(module, &registration_spec, &registration_type) &&
	    add_type(module, &ticket_spec, &ticket_type) &&
	    PyModule_AddFunctions(module, memory_functions) == 0 &&
	    PyModule_AddStringConstant(module, "version", fabrt_version()) == 0)
		return module;
	Py_XDECREF(module);
	return NULL;
}

#include "mailbox.h"

#include <sys/eventfd.h>

struct mailbox {
	atomic_size_t references;
	_Atomic(struct letter *) newest;
	int bell;
};

struct mailbox_object {
	PyObject ob_base;
	struct mailbox *mailbox;
};

PyTypeObject *mailbox_type;

struct mailbox *mailbox_of(PyObject *object)
{
	struct mailbox *mailbox = ((struct mailbox_object *)object)->mailbox;
	atomic_fetch_add(&mailbox->references, 1);
	return mailbox;
}

static void free_letters(struct letter *letter)
{
	for (struct letter *next; letter; letter = next) {
		next = letter->next;
		free(letter);
	}
}

void mailbox_release(struct mailbox *mailbox)
{
	if (atomic_fetch_sub(&mailbox->references, 1) > 1)
		return;
	free_letters(atomic_load(&mailbox->newest));
	close(mailbox->bell);
	free(mailbox);
}

bool mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
	struct letter *newest = atomic_load(&mailbox->newest);
	do
		letter->next = newest;
	while (!atomic_compare_exchange_weak(&mailbox->newest, &newest, letter));
	return !newest;
}

void mailbox_ring(struct mailbox *mailbox)
{
	eventfd_write(mailbox->bell, 1);
}

/* ---- The type ---- */

static PyObject *mailbox_construct(PyTypeObject *type, PyObject *Py_UNUSED(args),
				   PyObject *Py_UNUSED(keywords))
{
	int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (bell < 0)
		return PyErr_SetFromErrno(PyExc_OSError);
	struct mailbox *mailbox = malloc(sizeof *mailbox);
	PyObject *object = mailbox ? PyType_GenericAlloc(type, 0) : PyErr_NoMemory();
	if (!mailbox || !object) {
		free(mailbox);
		close(bell);
		return NULL;
	}
	*mailbox = (struct mailbox){.references = 1, .bell = bell};
	((struct mailbox_object *)object)->mailbox = mailbox;
	return object;
}

static void mailbox_dealloc(struct mailbox_object *object)
{
	mailbox_release(object->mailbox);
	object_free(object);
}

static PyObject *mailbox_fileno(PyObject *self, PyObject *Py_UNUSED(args))
{
	return PyLong_FromLong(((struct mailbox_object *)self)->mailbox->bell);
}

static PyObject *mailbox_take(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct mailbox *mailbox = ((struct mailbox_object *)self)->mailbox;
	PyObject *tokens = PyList_New(0);
	if (!tokens)
		return NULL;
	eventfd_read(mailbox->bell, &(eventfd_t){0});
	struct letter *letters = atomic_exchange(&mailbox->newest, NULL);
	bool ok = true;
	for (struct letter *letter = letters; ok && letter; letter = letter->next) {
		PyObject *token = PyLong_FromUnsignedLongLong(letter->token);
		ok = token && PyList_Append(tokens, token) == 0;
		Py_XDECREF(token);
	}
	free_letters(letters);
	if (!ok || PyList_Reverse(tokens) < 0)
		Py_CLEAR(tokens);
	return tokens;
}

static PyMethodDef methods[] = {
	{"fileno", mailbox_fileno, METH_NOARGS, NULL},
	{"take", mailbox_take, METH_NOARGS, NULL},
	{0},
};

static PyType_Slot slots[] = {
	{Py_tp_new, mailbox_construct},
	{Py_tp_dealloc, mailbox_dealloc},
	{Py_tp_methods, methods},
	{0},
};

PyType_Spec mailbox_spec = {
	.name = "fabrt._native.Mailbox",
	.basicsize = sizeof(struct mailbox_object),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};

/* sys.stdout.buffer stays the same object, but gets methods that put python_queue.c in the place of
 * its own buffer. Its `close` and `detach` need none, as they call `flush`. The methods are in C,
 * so that tracebacks and profiles gain no frame. */

#include <string.h>

#include "preload/buffering/buffering.h"
#include "preload/buffering/python_api.h"
#include "preload/buffering/python_queue.h"
#include "preload/core/shim.h"

/* These references are kept for ever. The new methods make a cycle with the writer, and the
 * collector could otherwise close its file before its last flush. */
static struct {
    object *type;
    object *write; /* unbound: a bound one would keep the writer from that flush */
    object *flush;
    object *file;
    object *file_name; /* "raw" */
    object *file_attributes;
    ssize_t file_attribute_count;
} original;

/* A program may give the writer another file, or the file another `write`. */
static bool file_is_unchanged(object *writer)
{
    object *file = py.PyObject_GetAttr(writer, original.file_name);
    if (!file)
        py.PyErr_Clear();
    py.Py_DecRef(file);
    return file == original.file &&
           py.PyDict_Size(original.file_attributes) == original.file_attribute_count;
}

/* The original raises the error if the writer is closed. It normally has nothing to write. */
static object *flush(object *writer, object *unused)
{
    (void)unused;
    object *none = py.PyObject_CallFunctionObjArgs(original.flush, writer, NULL);
    if (!none || queue_flush())
        return none;
    py.Py_DecRef(none);
    return NULL;
}

static object *write_by_original(object *writer, object *data)
{
    py.PyErr_Clear(); /* it has its own words for the same error */
    return py.PyObject_CallFunctionObjArgs(original.write, writer, data, NULL);
}

static object *write_view(object *writer, object *data, const struct view *view)
{
    bool may_wait = buffering_wanted() != BUFFERING_NONE &&
                    !(view->size && memchr(view->bytes, '\n', view->size));
    /* The writer is checked once for each line, which keeps tiny writes fast. */
    if (may_wait && !queue_is_empty() && queue_add(view->bytes, view->size))
        return py.PyLong_FromSize_t(view->size);

    object *none = py.PyObject_CallFunctionObjArgs(original.flush, writer, NULL);
    if (!none)
        return py.PyErr_ExceptionMatches(*py.PyExc_ValueError) ? write_by_original(writer, data)
                                                               : NULL;
    py.Py_DecRef(none);
    if (!file_is_unchanged(writer))
        return queue_flush() ? write_by_original(writer, data) : NULL;
    bool done =
        (may_wait && queue_add(view->bytes, view->size)) || queue_write(view->bytes, view->size);
    return done ? py.PyLong_FromSize_t(view->size) : NULL;
}

static object *write_lines(object *writer, object *data)
{
    struct view view;
    if (py.PyObject_GetBuffer(data, &view, 0) != 0)
        return write_by_original(writer, data);
    object *written = write_view(writer, data, &view);
    py.PyBuffer_Release(&view);
    return written;
}

/* For the methods that depend on the file's position. */
static object *call_after_flush(object *writer, const char *name, object *arguments)
{
    object *unbound = queue_flush() ? python_attribute(original.type, name) : NULL;
    object *bound =
        unbound ? py.PyObject_CallMethod(unbound, "__get__", "(OO)", writer, original.type) : NULL;
    object *result = bound ? py.PyObject_Call(bound, arguments, NULL) : NULL;
    py.Py_DecRef(bound);
    py.Py_DecRef(unbound);
    return result;
}

#define AFTER_FLUSH(name)                                              \
    static object *flush_and_##name(object *writer, object *arguments) \
    {                                                                  \
        return call_after_flush(writer, #name, arguments);             \
    }

AFTER_FLUSH(tell)
AFTER_FLUSH(seek)
AFTER_FLUSH(truncate)

static object *after_fork(object *self, object *unused)
{
    (void)self;
    (void)unused;
    queue_after_fork();
    return py.Py_BuildValue("");
}

static void watch_forks(void)
{
    static struct method_definition definition = {"after_fork", after_fork, METH_NOARGS, NULL};
    object *posix = py.PyImport_ImportModule("posix");
    object *function = posix ? py.PyCFunction_NewEx(&definition, NULL, NULL) : NULL;
    python_call_with(posix, "register_at_fork", "after_in_child", function);
    py.Py_DecRef(function);
    py.Py_DecRef(posix);
}

static size_t usual_buffer_size(void)
{
    object *io = py.PyImport_ImportModule("_io");
    object *number = python_attribute(io, "DEFAULT_BUFFER_SIZE");
    size_t size = number ? py.PyLong_AsSize_t(number) : 0;
    py.Py_DecRef(number);
    py.Py_DecRef(io);
    return size;
}

/* Under -u there is no writer, only the file. */
static bool find_original(object *writer)
{
    original.file = python_attribute(writer, "raw");
    original.file_attributes = python_attribute(original.file, "__dict__");
    if (!original.file_attributes)
        return false;
    original.file_attribute_count = py.PyDict_Size(original.file_attributes);
    original.file_name = py.PyUnicode_InternFromString("raw");
    original.type = py.PyObject_Type(writer);
    original.write = python_attribute(original.type, "write");
    original.flush = python_attribute(original.type, "flush");
    return original.file_name && original.write && original.flush;
}

void python_replace_methods(void)
{
    /* `write` is last, so that it is only replaced if all others are. */
    static struct method_definition methods[] = {
        {"flush", flush, METH_NOARGS, NULL},
        {"tell", flush_and_tell, METH_VARARGS, NULL},
        {"seek", flush_and_seek, METH_VARARGS, NULL},
        {"truncate", flush_and_truncate, METH_VARARGS, NULL},
        {"write", write_lines, METH_O, NULL},
    };
    object *writer = python_attribute(py.PySys_GetObject("stdout"), "buffer");
    bool good = find_original(writer) && queue_start(usual_buffer_size());
    if (good)
        watch_forks();
    for (size_t i = 0; good && i < COUNT_OF(methods); i++) {
        object *function = py.PyCFunction_NewEx(&methods[i], writer, NULL);
        good = function && py.PyObject_SetAttrString(writer, methods[i].name, function) == 0;
        py.Py_DecRef(function);
    }
    py.PyErr_Clear();
    py.Py_DecRef(writer);
}

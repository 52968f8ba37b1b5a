/* Line-buffers CPython 3.7 and later, however it was started: with -I, embedded, or frozen.
 *
 * While it starts, the interpreter asks isatty about descriptors 0, 1 and 2, in that order, and
 * buffers sys.stdout by line if it finds a terminal. So it is told that stdout is one, at that
 * moment only. By the question about stderr, sys.stdout exists. The interpreter is then asked to
 * call back with its lock held, and sys.stdout.buffer gets a `write` that flushes after a newline.
 * That one is in C, so that tracebacks and profiles gain no frame. It leaves the writing
 * to the writer, whose flush also runs signal handlers and raises a write's first error. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/buffering/buffering.h"
#include "preload/objects.h"
#include "preload/shim.h"
#include "preload/symbols.h"

/* How a method takes its arguments. */
#define METH_NOARGS 4
#define METH_O 8

typedef struct python_object object;

typedef object *method_fn(object *self, object *argument);

struct method_definition {
    const char *name;
    method_fn *function;
    int flags;
    const char *documentation;
};

/* Py_buffer. */
struct view {
    const void *bytes;
    object *owner;
    size_t size;
    void *rest[7];
};

/* X(result, name, parameters). All belong to Python's stable ABI. */
#define FUNCTIONS(X)                                                              \
    X(int, Py_IsInitialized, (void))                                              \
    X(void *, PyGILState_GetThisThreadState, (void))                              \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                          \
    X(void, Py_DecRef, (object *))                                                \
    X(void, PyErr_Clear, (void))                                                  \
    X(int, PyErr_ExceptionMatches, (object *))                                    \
    X(object *, PySys_GetObject, (const char *))                                  \
    X(object *, PyImport_ImportModule, (const char *))                            \
    X(object *, PyObject_Type, (object *))                                        \
    X(int, PyCFunction_GetFlags, (object *))                                      \
    X(method_fn *, PyCFunction_GetFunction, (object *))                           \
    X(object *, PyObject_GetAttrString, (object *, const char *))                 \
    X(int, PyObject_SetAttrString, (object *, const char *, object *))            \
    X(object *, PyObject_CallFunctionObjArgs, (object *, ...))                    \
    X(object *, PyObject_CallMethod, (object *, const char *, const char *, ...)) \
    X(object *, PyObject_Call, (object *, object *, object *))                    \
    X(object *, Py_BuildValue, (const char *, ...))                               \
    X(int, PyObject_GetBuffer, (object *, struct view *, int))                    \
    X(void, PyBuffer_Release, (struct view *))                                    \
    X(object *, PyCFunction_NewEx, (struct method_definition *, object *, object *))

#define DECLARE(result, name, parameters) static result(*name) parameters; // NOLINT
FUNCTIONS(DECLARE)
static object **blocking_error;
static int (*is_finalizing)(void);

/* A method of the writer's. Every printed line calls two, so its C function is called directly
 * where that takes the arguments as expected. */
struct method {
    object *unbound; /* a bound one would keep the writer from its last flush */
    method_fn *direct;
};

static struct method real_write;
static struct method real_flush;

static bool find_functions(void)
{
#define FIND(result, name, parameters) &&((name) = symbols_anywhere(#name).address)
    if (!(true FUNCTIONS(FIND)))
        return false;
    blocking_error = symbols_anywhere("PyExc_BlockingIOError").address;
    void *since_3_13 = symbols_anywhere("Py_IsFinalizing").address;
    is_finalizing = since_3_13 ? since_3_13 : symbols_anywhere("_Py_IsFinalizing").address;
    return blocking_error && is_finalizing;
}

/* A program that embeds Python may ask about its own output first; its thread has no state then. */
static bool is_starting(void)
{
    static _Atomic uint64_t searched_for = UINT64_MAX; /* until a library is loaded or unloaded */
    static atomic_bool is_loaded;
    uint64_t generation = objects_generation();
    if (generation != searched_for) {
        is_loaded = find_functions();
        searched_for = generation;
    }
    return is_loaded && !Py_IsInitialized() && !is_finalizing() && PyGILState_GetThisThreadState();
}

static bool has_newline(object *data)
{
    struct view view;
    if (PyObject_GetBuffer(data, &view, 0) != 0) {
        PyErr_Clear();
        return false;
    }
    bool found = view.size && memchr(view.bytes, '\n', view.size);
    PyBuffer_Release(&view);
    return found;
}

static inline object *call(const struct method *method, object *writer, object *argument)
{
    return method->direct ? method->direct(writer, argument)
                          : PyObject_CallFunctionObjArgs(method->unbound, writer, argument, NULL);
}

static object *write_lines(object *writer, object *data)
{
    object *written = call(&real_write, writer, data);
    if (!written || !(buffering_wanted() == BUFFERING_NONE || has_newline(data)))
        return written;
    object *flushed = call(&real_flush, writer, NULL);
    if (flushed) {
        Py_DecRef(flushed);
    } else if (PyErr_ExceptionMatches(*blocking_error)) {
        PyErr_Clear(); /* the bytes are in the buffer, and the caller must not write them again */
    } else {
        Py_DecRef(written);
        return NULL;
    }
    return written;
}

static object *attribute(object *owner, const char *name)
{
    return owner ? PyObject_GetAttrString(owner, name) : NULL;
}

static bool find_method(struct method *method, object *writer, const char *name, int flags)
{
    object *type = PyObject_Type(writer);
    object *unbound = attribute(type, name);
    object *bound = unbound ? PyObject_CallMethod(unbound, "__get__", "(O)", writer) : NULL;
    bool is_plain = bound && PyCFunction_GetFlags(bound) == flags;
    PyErr_Clear();
    *method = (struct method){unbound, is_plain ? PyCFunction_GetFunction(bound) : NULL};
    Py_DecRef(type);
    Py_DecRef(bound);
    return unbound;
}

static void replace_write(void)
{
    static struct method_definition method = {"write", write_lines, METH_O, NULL};
    object *writer = attribute(PySys_GetObject("stdout"), "buffer");
    /* The new method makes a cycle with the writer. The reference to its file is kept for ever, or
     * the collector could close the file before the writer's last flush. Under -u there is none. */
    bool found = attribute(writer, "raw") && find_method(&real_write, writer, "write", METH_O) &&
                 find_method(&real_flush, writer, "flush", METH_NOARGS);
    object *function = found ? PyCFunction_NewEx(&method, writer, NULL) : NULL;
    if (function)
        PyObject_SetAttrString(writer, "write", function);
    PyErr_Clear();
    Py_DecRef(function);
    Py_DecRef(writer);
}

/* For -b none, where the interpreter has not read the variable, or was loaded too late to get it.
 */
static void write_through(void)
{
    object *method = attribute(PySys_GetObject("stdout"), "reconfigure");
    object *arguments = method ? Py_BuildValue("()") : NULL;
    object *keywords = arguments ? Py_BuildValue("{s:i}", "write_through", 1) : NULL;
    if (keywords)
        Py_DecRef(PyObject_Call(method, arguments, keywords));
    PyErr_Clear();
    Py_DecRef(keywords);
    Py_DecRef(arguments);
    Py_DecRef(method);
}

/* The interpreter has read the variable that -b none has set, and has copied the environment. */
static void remove_setting(void)
{
    const char *value = environment_get(environ, PYTHON_UNBUFFERED);
    if (!value || !string_equal(value, PYTHON_UNBUFFERED_VALUE))
        return;
    unsetenv(PYTHON_UNBUFFERED);
    object *posix = PyImport_ImportModule("posix");
    object *copy = attribute(posix, "environ");
    if (copy)
        Py_DecRef(PyObject_CallMethod(copy, "pop", "y", PYTHON_UNBUFFERED));
    PyErr_Clear();
    Py_DecRef(copy);
    Py_DecRef(posix);
}

static int finish_remedy(void *unused)
{
    (void)unused;
    replace_write();
    if (buffering_wanted() == BUFFERING_NONE) {
        write_through();
        remove_setting();
    }
    return 0;
}

bool python_wants_terminal(int fd)
{
    static PER_THREAD bool stdout_was_asked;
    static PER_THREAD bool is_finish_due;
    if (fd == STDOUT_FILENO)
        return is_finish_due = stdout_was_asked = is_starting();
    if (fd != STDERR_FILENO || !stdout_was_asked)
        return false;
    stdout_was_asked = is_starting();
    if (stdout_was_asked && is_finish_due)
        Py_AddPendingCall(finish_remedy, NULL);
    is_finish_due = false;
    return stdout_was_asked; /* before 3.9, stderr too is kept in blocks unless it is a terminal */
}

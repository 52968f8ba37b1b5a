/* Line-buffers CPython 3.7 and later, however it was started: with -I, embedded, or frozen.
 *
 * While it starts, the interpreter asks isatty about descriptors 0, 1 and 2, in that order, and
 * buffers sys.stdout by line if it finds a terminal. So it is told that stdout is one, at that
 * moment only. By the question about stderr, sys.stdout exists. The interpreter is then asked to
 * call back with its lock held, and sys.stdout.buffer gets the methods of python_writer.c. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/buffering/buffering.h"
#include "preload/buffering/python_api.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"

/* A program that embeds Python may ask about its own output first; its thread has no state then. */
static bool is_starting(void)
{
    static _Atomic uint64_t searched_for = UINT64_MAX; /* until a library is loaded or unloaded */
    static atomic_bool is_loaded;
    uint64_t generation = objects_generation();
    if (generation != searched_for) {
        is_loaded = python_find_api();
        searched_for = generation;
    }
    return is_loaded && !py.Py_IsInitialized() && !py.Py_IsFinalizing() &&
           py.PyGILState_GetThisThreadState();
}

/* For -b none, where the interpreter has not read the variable, or was loaded too late to get it.
 */
static void write_through(void)
{
    object *yes = py.PyLong_FromSize_t(1);
    python_call_with(py.PySys_GetObject("stdout"), "reconfigure", "write_through", yes);
    py.Py_DecRef(yes);
}

/* The interpreter has read the variable that -b none has set, and has copied the environment. */
static void remove_setting(void)
{
    const char *value = environment_get(environ, PYTHON_UNBUFFERED);
    if (!value || !string_equal(value, PYTHON_UNBUFFERED_VALUE))
        return;
    unsetenv(PYTHON_UNBUFFERED);
    object *posix = py.PyImport_ImportModule("posix");
    object *copy = python_attribute(posix, "environ");
    if (copy)
        py.Py_DecRef(py.PyObject_CallMethod(copy, "pop", "y", PYTHON_UNBUFFERED));
    py.PyErr_Clear();
    py.Py_DecRef(copy);
    py.Py_DecRef(posix);
}

static int finish_remedy(void *unused)
{
    (void)unused;
    python_replace_methods();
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
        py.Py_AddPendingCall(finish_remedy, NULL);
    is_finish_due = false;
    return stdout_was_asked; /* before 3.9, stderr too is kept in blocks unless it is a terminal */
}

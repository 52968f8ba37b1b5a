/* The part of CPython's C interface that its remedy uses, found in the running program. */
#ifndef PRELOAD_BUFFERING_PYTHON_API_H
#define PRELOAD_BUFFERING_PYTHON_API_H

#include <stdbool.h>
#include <sys/types.h>

/* How a method takes its arguments. */
#define METH_VARARGS 1
#define METH_NOARGS 4
#define METH_O 8

typedef struct python_object object;

struct method_definition {
    const char *name;
    object *(*function)(object *self, object *argument);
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
#define PYTHON_FUNCTIONS(X)                                                       \
    X(int, Py_IsInitialized, (void))                                              \
    X(void *, PyGILState_GetThisThreadState, (void))                              \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                          \
    X(void *, PyEval_SaveThread, (void))                                          \
    X(void, PyEval_RestoreThread, (void *))                                       \
    X(void *, PyThread_allocate_lock, (void))                                     \
    X(int, PyThread_acquire_lock, (void *, int))                                  \
    X(void, PyThread_release_lock, (void *))                                      \
    X(void, Py_DecRef, (object *))                                                \
    X(void, PyErr_Clear, (void))                                                  \
    X(int, PyErr_CheckSignals, (void))                                            \
    X(int, PyErr_ExceptionMatches, (object *))                                    \
    X(object *, PyErr_SetFromErrno, (object *))                                   \
    X(void, PyErr_SetObject, (object *, object *))                                \
    X(object *, PySys_GetObject, (const char *))                                  \
    X(object *, PyImport_ImportModule, (const char *))                            \
    X(object *, PyObject_Type, (object *))                                        \
    X(object *, PyObject_GetAttr, (object *, object *))                           \
    X(object *, PyObject_GetAttrString, (object *, const char *))                 \
    X(int, PyObject_SetAttrString, (object *, const char *, object *))            \
    X(object *, PyObject_CallFunctionObjArgs, (object *, ...))                    \
    X(object *, PyObject_CallMethod, (object *, const char *, const char *, ...)) \
    X(object *, PyObject_Call, (object *, object *, object *))                    \
    X(object *, Py_BuildValue, (const char *, ...))                               \
    X(object *, PyLong_FromSize_t, (size_t))                                      \
    X(size_t, PyLong_AsSize_t, (object *))                                        \
    X(object *, PyUnicode_InternFromString, (const char *))                       \
    X(ssize_t, PyDict_Size, (object *))                                           \
    X(int, PyObject_GetBuffer, (object *, struct view *, int))                    \
    X(void, PyBuffer_Release, (struct view *))                                    \
    X(object *, PyCFunction_NewEx, (struct method_definition *, object *, object *))

#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters; // NOLINT

extern struct python_api {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
    int (*Py_IsFinalizing)(void);
    object **PyExc_OSError;
    object **PyExc_BlockingIOError;
    object **PyExc_ValueError;
} py;

/* Fills in `py`. Returns whether a Python with all of it is loaded. */
bool python_find_api(void);

/* A new reference, or NULL, which `owner` may be as well. */
object *python_attribute(object *owner, const char *name);

/* Calls a method with one argument by keyword, and ignores its result and its errors. */
void python_call_with(object *owner, const char *method, const char *keyword, object *value);

#endif

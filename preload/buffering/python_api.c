/* Finds CPython's functions, and shortens two common uses of them. */
#include "preload/buffering/python_api.h"

#include "preload/core/shim.h"
#include "preload/core/symbols.h"

struct python_api py;

#define FIND(name) (py.name = symbols_anywhere(#name).address)
#define AND_FIND(result, name, parameters) &&FIND(name)

bool python_find_api(void)
{
    if (!(true PYTHON_FUNCTIONS(AND_FIND)))
        return false;
    if (!FIND(Py_IsFinalizing)) /* before 3.13 */
        py.Py_IsFinalizing = symbols_anywhere("_Py_IsFinalizing").address;
    return py.Py_IsFinalizing && FIND(PyExc_OSError) && FIND(PyExc_BlockingIOError) &&
           FIND(PyExc_ValueError);
}

object *python_attribute(object *owner, const char *name)
{
    return owner ? py.PyObject_GetAttrString(owner, name) : NULL;
}

void python_call_with(object *owner, const char *method, const char *keyword, object *value)
{
    object *function = value ? python_attribute(owner, method) : NULL;
    object *arguments = function ? py.Py_BuildValue("()") : NULL;
    object *keywords = arguments ? py.Py_BuildValue("{s:O}", keyword, value) : NULL;
    if (keywords)
        py.Py_DecRef(py.PyObject_Call(function, arguments, keywords));
    py.PyErr_Clear();
    py.Py_DecRef(keywords);
    py.Py_DecRef(arguments);
    py.Py_DecRef(function);
}

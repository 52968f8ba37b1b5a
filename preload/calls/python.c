/* The thread may have released the GIL, so most of Python's API is out of bounds. But its own
 * frames cannot change while it is in the call, and they keep their code objects alive. So the
 * chain is read directly, by offsets, with the few functions that only read. */
#include "preload/calls/python.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/python_layout.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

/* Free-threaded builds of these releases take a lock to look up a line, which crashes a thread that
 * has released the interpreter. */
#define LOCKS_FROM 0x030e0100
#define LOCKS_BEFORE 0x030e0500

static struct {
    atomic_bool examined;
    const struct python_layout *layout;
    int header;
    bool hides_lines;
    const void *code_type;
    int (*is_initialised)(void);
    void *(*thread_state)(void);
    int (*frame_line)(const void *frame); /* 3.11 has none */
    int (*code_line)(const void *code, int offset);
    ssize_t (*length)(const void *string);
    uint32_t (*character)(const void *string, ssize_t index);
} python;

static void *find(const char *name)
{
    return symbols_at_start(name).address;
}

static void examine(void)
{
    python.code_type = find("PyCode_Type");
    if (!python.code_type || find("_Py_RefTotal"))
        return; /* a debugging build has other layouts */
    const unsigned long *version = find("Py_Version");
    size_t minor = version                   ? *version >> 16 & 0xff
                   : find("Py_NewRef")       ? 10
                   : find("PyFrame_GetCode") ? 9
                                             : 0;
    if (minor < 13 && find("_Py_ForgetReference")) /* so has one that traces references */
        return;
    python.header = find("_Py_DecRefShared") ? PYTHON_FREE_THREADED_HEADER : 0;
    python.hides_lines =
        python.header && version && *version >= LOCKS_FROM && *version < LOCKS_BEFORE;
    python.is_initialised = find("Py_IsInitialized");
    python.thread_state = find("PyGILState_GetThisThreadState");
    python.frame_line =
        find(minor < 11 ? "PyFrame_GetLineNumber" : "PyUnstable_InterpreterFrame_GetLine");
    python.code_line = find("PyCode_Addr2Line");
    python.length = find("PyUnicode_GetLength");
    python.character = find("PyUnicode_ReadChar");
    if (python.is_initialised && python.thread_state && (python.frame_line || minor == 11) &&
        python.code_line && python.length && python.character)
        python.layout = python_layout_of(minor);
}

const struct python_layout *python_layout(void)
{
    if (!python.examined)
        examine();
    python.examined = true;
    return python.layout;
}

bool python_is_running(void)
{
    return python_layout() && python.is_initialised();
}

static const char *field(const void *object, int offset)
{
    return object ? *(const char *const *)((const char *)object + offset) : NULL;
}

/* 0 if it is not known. */
static int line_of(const char *frame, const char *code)
{
    if (python.hides_lines)
        return 0;
    if (python.frame_line)
        return python.frame_line(frame);
    return python.code_line(
        code, (int)(field(frame, python.layout->instruction) - (code + python.layout->bytecode)));
}

/* Each appends with its NUL, and returns the new size: past `capacity` if it does not fit. */

static size_t put_string(char *text, size_t size, size_t capacity, const void *string)
{
    for (ssize_t i = 0, length = python.length(string); i < length && size + UTF8_MAX < capacity;
         i++) {
        uint32_t c = python.character(string, i);
        size += utf8_put(text + size, c ? c : ' ');
    }
    if (size + UTF8_MAX >= capacity)
        return capacity + 1;
    text[size] = '\0';
    return size + 1;
}

static size_t put_number(char *text, size_t size, size_t capacity, int number)
{
    size_t digits = 0;
    for (int rest = number; rest > 0; rest /= 10)
        digits++;
    if (size + digits >= capacity)
        return capacity + 1;
    text[size + digits] = '\0';
    for (size_t at = digits; at; number /= 10)
        text[size + --at] = (char)('0' + number % 10);
    return size + digits + 1;
}

size_t python_frames(char *text, size_t capacity)
{
    const struct python_layout *layout = python.layout;
    const char *state = python.thread_state();
    const char *frame = field(
        layout->c_frame == PYTHON_NO_FIELD ? state : field(state, layout->c_frame), layout->frame);
    size_t size = 0;
    for (; frame; frame = field(frame, layout->previous)) {
        const char *code =
            (const char *)((uintptr_t)field(frame, layout->code) & ~(uintptr_t)PYTHON_TAG_BITS);
        if (field(code, python.header + PYTHON_OBJECT_TYPE) != python.code_type)
            continue; /* the interpreter's own entry frame */
        int line = line_of(frame, code);
        const int file = python.header + layout->file;
        size_t end = put_string(text, size, capacity, field(code, file + (int)sizeof(void *)));
        end = put_number(text, put_string(text, end, capacity, field(code, file)), capacity, line);
        if (end > capacity)
            break;
        size = end;
    }
    return size;
}

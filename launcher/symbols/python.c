/* The runtime lists the interpreters, each of those its threads, and each thread has a chain of
 * frames. A frame points to a code object, which has the names and a table from instructions to
 * lines. */
#include "symbols/python.h"

#include <stdlib.h>

#include "base/proc.h"
#include "base/utf8.h"

#define INTERPRETERS_MAX 1024
#define THREADS_MAX 65536
#define READINGS_MAX 16
#define NAME_CHARACTERS_MAX 1024
#define LINE_TABLE_MAX ((uint64_t)(4 * MIB))
#define INSTRUCTION_BYTES 2

enum { OBJECT_SIZE = 16, BYTES_DATA = 32, STRING_STATE = 32 };

/* 0 if it cannot be read. */
static uint64_t field(const struct python *python, uint64_t object, int offset)
{
    uint64_t value;
    return object && proc_read_memory(python->pid, object + (uint64_t)offset, &value, sizeof value)
               ? value
               : 0;
}

static uint64_t object_field(const struct python *python, uint64_t object, int offset)
{
    return field(python, object, python->header + offset);
}

static uint64_t symbol(const struct python *python, struct modules *modules, const char *name)
{
    return modules_symbol(modules, python->pid, "libpython", name, NULL);
}

bool python_find(struct python *python, struct modules *modules, pid_t pid)
{
    *python = (struct python){.pid = pid};
    python->runtime = modules_symbol(modules, pid, "libpython", "_PyRuntime", NULL);
    if (!python->runtime || symbol(python, modules, "_Py_RefTotal"))
        return false;
    modules_symbol(modules, pid, "libpython", "Py_Initialize", &python->module);
    uint64_t version = field(python, symbol(python, modules, "Py_Version"), 0);
    size_t minor = version                                      ? version >> 16 & 0xff
                   : symbol(python, modules, "Py_NewRef")       ? 10
                   : symbol(python, modules, "PyFrame_GetCode") ? 9
                                                                : 0;
    python->layout = python_layout_of(minor);
    python->code_type = symbol(python, modules, "PyCode_Type");
    python->header = symbol(python, modules, "_Py_DecRefShared") ? PYTHON_FREE_THREADED_HEADER : 0;
    return python->layout && python->code_type;
}

void python_threads(const struct python *python, struct buffer *threads)
{
    int first_interpreter = python->layout->interpreters;
    int next_interpreter = 0;
    int first_thread = python->layout->threads;
    if (first_interpreter == PYTHON_NO_FIELD) {
        first_interpreter = (int)field(python, python->runtime, PYTHON_STATED_INTERPRETERS);
        next_interpreter = (int)field(python, python->runtime, PYTHON_STATED_NEXT_INTERPRETER);
        first_thread = (int)field(python, python->runtime, PYTHON_STATED_THREADS);
    }
    size_t count = 0;
    uint64_t interpreter = field(python, python->runtime, first_interpreter);
    for (int i = 0; interpreter && i < INTERPRETERS_MAX; i++) {
        for (uint64_t state = field(python, interpreter, first_thread);
             state && count++ < THREADS_MAX; state = field(python, state, PYTHON_NEXT_THREAD)) {
            struct python_thread thread = {field(python, state, python->layout->pthread), state};
            buffer_append(threads, &thread, sizeof thread);
        }
        interpreter = field(python, interpreter, next_interpreter);
    }
}

static void follow_frames(const struct python *python, uint64_t state, struct python_stack *stack)
{
    const struct python_layout *layout = python->layout;
    uint64_t holder =
        layout->c_frame == PYTHON_NO_FIELD ? state : field(python, state, layout->c_frame);
    uint64_t frame = field(python, holder, layout->frame);
    uint64_t words[16]; /* one read, so that a frame's fields belong together */
    size_t size = (size_t)layout->instruction + sizeof *words;
    for (stack->count = 0; frame && stack->count < PYTHON_DEPTH_MAX &&
                           proc_read_memory(python->pid, frame, words, size);
         frame = words[layout->previous / 8])
        stack->frames[stack->count++] =
            (struct python_frame){words[layout->code / 8], words[layout->instruction / 8]};
    stack->whole = !frame;
}

/* A running thread changes its frames meanwhile. A reading counts if the next one differs only in
 * the innermost instruction. */
bool python_stack_read(const struct python *python, uint64_t state, struct python_stack *stack)
{
    struct python_stack again;
    follow_frames(python, state, &again);
    for (int i = 0; i < READINGS_MAX; i++) {
        *stack = again;
        follow_frames(python, state, &again);
        if (stack->count && stack->count == again.count &&
            stack->frames[0].code == again.frames[0].code &&
            !memcmp(stack->frames + 1, again.frames + 1, (again.count - 1) * sizeof *again.frames))
            return true;
        if (!stack->count && !again.count)
            break;
    }
    return false;
}

/* Names are compact strings: their characters, of 1, 2 or 4 bytes, follow the header. */
static bool read_string(const struct python *python, uint64_t string, struct buffer *out)
{
    enum { KIND_SHIFT = 2, WIDE_KIND_SHIFT = 8, KIND = 7, COMPACT = 8, ASCII = 16 };
    int minor = python->layout->minor;
    uint64_t state = object_field(python, string, STRING_STATE) >>
                     (python->header && minor >= 14 ? WIDE_KIND_SHIFT : KIND_SHIFT);
    size_t width = state & KIND;
    size_t length = min_size(object_field(python, string, OBJECT_SIZE), NAME_CHARACTERS_MAX);
    int data = state & ASCII ? (minor < 12 ? 48 : 40) : (minor < 12 ? 72 : 56);
    char bytes[NAME_CHARACTERS_MAX * sizeof(uint32_t)];
    out->size = 0;
    if (!(state & COMPACT) || !width || width > sizeof(uint32_t) ||
        !proc_read_memory(python->pid, string + (uint64_t)(python->header + data), bytes,
                          length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, bytes + i * width, width);
        utf8_encode(out, character ? character : ' ');
    }
    return true;
}

/* 3.9 has pairs of steps, in bytes and in lines, to where each line starts. */
static int64_t line_in_3_9(struct text table, int64_t line, int64_t offset)
{
    for (size_t at = 0; at + 1 < table.size && (offset -= (uint8_t)table.data[at]) >= 0; at += 2)
        line += (int8_t)table.data[at + 1];
    return line;
}

/* In 3.10 a pair is the length of a range, and the step to its line. */
static int64_t line_in_3_10(struct text table, int64_t line, int64_t offset)
{
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        bool has_line = (int8_t)table.data[at + 1] != INT8_MIN;
        line += has_line ? (int8_t)table.data[at + 1] : 0;
        if ((offset -= (uint8_t)table.data[at]) < 0)
            return has_line ? line : ABSENT;
    }
    return ABSENT;
}

/* Six bits a byte, the low ones first, with the sign in the lowest. */
static int64_t signed_varint(struct text table, size_t at)
{
    enum { BITS = 6, MORE = 1 << BITS };
    int64_t value = 0;
    for (int shift = 0; at < table.size && shift < 32; shift += BITS, at++) {
        value |= (int64_t)(table.data[at] & (MORE - 1)) << shift;
        if (!(table.data[at] & MORE))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11 on, a byte with its top bit set starts an entry, and has its form and its length. */
static int64_t line_in_3_11(struct text table, int64_t line, int64_t offset)
{
    enum { STARTS = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, NO_LINE = 15 };
    for (size_t at = 0; at < table.size; at++) {
        int byte = (uint8_t)table.data[at];
        int form = byte >> 3 & 15;
        if (!(byte & STARTS))
            continue;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form < NO_COLUMNS ? form - SAME_LINE : signed_varint(table, at + 1);
        if ((offset -= (int64_t)((byte & 7) + 1) * INSTRUCTION_BYTES) < 0)
            return form == NO_LINE ? ABSENT : line;
    }
    return ABSENT;
}

/* From 3.14 on, a free-threaded build gives each thread a copy of the bytecode. An array of the
 * copies, with its length first, takes the place before the original. */
static uint64_t start_of_bytecode(const struct python *python, uint64_t code, uint64_t instruction)
{
    if (!python->header || python->layout->minor < 14)
        return code + (uint64_t)(python->header + python->layout->bytecode);
    uint64_t array = object_field(python, code, python->layout->bytecode);
    size_t count = min_size(field(python, array, 0), THREADS_MAX);
    uint64_t *copies = allocate((count + 1) * sizeof *copies);
    uint64_t nearest = 0;
    proc_read_memory(python->pid, array, copies, (count + 1) * sizeof *copies);
    for (size_t i = 1; i <= count; i++)
        if (copies[i] <= instruction && copies[i] > nearest)
            nearest = copies[i];
    free(copies);
    return nearest;
}

static int64_t line_of(const struct python *python, uint64_t code, uint64_t instruction)
{
    const struct python_layout *layout = python->layout;
    int64_t first = (int32_t)object_field(python, code, layout->first_line);
    int64_t offset = layout->minor == 9 ? (int32_t)instruction
                     : layout->minor == 10
                         ? (int64_t)(int32_t)instruction * INSTRUCTION_BYTES
                         : (int64_t)(instruction - start_of_bytecode(python, code, instruction));
    if (offset < 0) /* just before the first instruction, the frame has not started yet */
        return offset >= -INSTRUCTION_BYTES ? first : ABSENT;
    uint64_t bytes = object_field(python, code, layout->line_table);
    size_t size = min_size(object_field(python, bytes, OBJECT_SIZE), LINE_TABLE_MAX);
    char *data = allocate(size + 1);
    int64_t line = ABSENT;
    if (proc_read_memory(python->pid, bytes + (uint64_t)(python->header + BYTES_DATA), data, size))
        line = (layout->minor == 9    ? line_in_3_9
                : layout->minor == 10 ? line_in_3_10
                                      : line_in_3_11)((struct text){data, size}, first, offset);
    free(data);
    return line > 0 ? line : ABSENT;
}

bool python_name_frame(const struct python *python, struct python_frame frame,
                       struct buffer *function, struct buffer *file, int64_t *line)
{
    uint64_t code = frame.code & ~(uint64_t)PYTHON_TAG_BITS;
    int file_at = python->layout->file;
    if (object_field(python, code, PYTHON_OBJECT_TYPE) != python->code_type ||
        !read_string(python, object_field(python, code, file_at), file) ||
        !read_string(python, object_field(python, code, file_at + (int)sizeof code), function))
        return false;
    *line = line_of(python, code, frame.instruction);
    /* The entry from C in 3.12, and what follows an inlined __init__ from 3.13 on. */
    return !text_is(buffer_text(file), "<shim>") && !text_is(buffer_text(file), "__init__");
}

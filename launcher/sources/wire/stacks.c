/* The stacks form a tree, so a frame is written once however many stacks pass through it.
 *
 * A call's native frames come from unwinding the copy of its stack, and are named from symbols at
 * once, so that a timeline that is cut short has them. In Python they stop at the interpreter, and
 * its own frames follow. A call in a burst has no copy: it takes the stack of the last call that
 * returned to the same instruction at the same depth. Failing that, the return address is all there
 * is. */
#include "sources/wire/stacks.h"

#include <stdlib.h>

#include "base/proc.h"
#include "common/call.h"
#include "symbols/addr2line.h"
#include "symbols/backtrace.h"
#include "symbols/names.h"

#define DEPTH_MAX 64
#define FRAMES_MAX 20000
#define RECENT_MAX 4096
#define LINES_WITHIN (2 * SECOND)
#define LINES_OF_A_FILE_MAX 4096
#define MAPPINGS_FRESH_FOR SECOND
#define MAPPINGS_RETRY_AFTER (20 * MILLISECOND)

struct frame {
    int64_t id;
    int64_t caller;
    struct native_frame native; /* zeroed for Python's */
};

/* Fills in what the address alone tells. `name` holds the function's. */
static struct event describe(const struct frame *frame, struct text symbol, struct buffer *name)
{
    struct event event = event_blank(EVENT_FRAME, 0);
    event.frame.id = frame->id;
    event.frame.caller = frame->caller;
    event.frame.module = text_of(frame->native.module->path);
    event.frame.offset = (int64_t)frame->native.address;
    name->size = 0;
    if (symbol.size) {
        names_readable(name, symbol);
        event.frame.function = buffer_text(name);
    }
    return event;
}

/* Returns NULL past the limit. A new frame has no id yet. */
static struct frame *find_frame(struct stacks *stacks, int64_t caller, struct text identity)
{
    char key[sizeof caller + WIRE_TEXT_MAX];
    memcpy(key, &caller, sizeof caller);
    memcpy(key + sizeof caller, identity.data, identity.size);
    return map_obtain(&stacks->frames, (struct text){key, sizeof caller + identity.size},
                      sizeof(struct frame), FRAMES_MAX);
}

static int64_t add_native(struct stacks *stacks, struct emitter *emitter, int64_t caller,
                          const struct native_frame *native)
{
    struct frame *frame = find_frame(stacks, caller, KEY_OF(*native));
    if (frame && !frame->id) {
        *frame = (struct frame){(int64_t)stacks->frames.count, caller, *native};
        struct buffer name = {0};
        struct event event = describe(frame, module_symbol(native->module, native->address), &name);
        emit_event(emitter, &event);
        buffer_free(&name);
    }
    return frame ? frame->id : ABSENT;
}

/* Adds them from the outermost in, and returns the id of the innermost. */
static int64_t add_python(struct stacks *stacks, struct emitter *emitter, struct text frames,
                          int depth)
{
    struct text parts[3]; /* function, file and line */
    struct text rest = frames;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = (struct text){rest.data, rest.size ? strnlen(rest.data, rest.size) : 0};
        if (parts[i].size == rest.size || depth == DEPTH_MAX)
            return ABSENT;
        rest = (struct text){rest.data + parts[i].size + 1, rest.size - parts[i].size - 1};
    }
    int64_t caller = add_python(stacks, emitter, rest, depth + 1);
    if (text_is(parts[1], "<shim>")) /* the interpreter's own, in 3.12 */
        return caller;
    struct frame *frame =
        find_frame(stacks, caller, (struct text){frames.data, frames.size - rest.size});
    if (frame && !frame->id) {
        *frame = (struct frame){(int64_t)stacks->frames.count, caller, {0}};
        struct event event = event_blank(EVENT_FRAME, 0);
        event.frame = (struct frame_event){
            frame->id, caller, parts[0], parts[1], proc_column(parts[2].data, 0), .offset = ABSENT};
        emit_event(emitter, &event);
    }
    return frame ? frame->id : ABSENT;
}

static bool is_interpreter(const struct module *module)
{
    const char *name = basename(module->path);
    return !strncmp(name, "python", strlen("python")) ||
           !strncmp(name, "libpython", strlen("libpython"));
}

void stacks_prepare(struct stacks *stacks, const struct wire_record *record, int64_t now)
{
    int64_t age = difference64(now, modules_read_at(&stacks->modules, record->pid));
    if (record->caller.pc &&
        (record->flags & WIRE_FIRST_STACK || age == ABSENT || age > MAPPINGS_FRESH_FOR))
        modules_read(&stacks->modules, record->pid, record->caller.pc, record->caller.sp, now);
    if (record->flags & WIRE_FIRST_STACK) /* opens the caller's file while the process waits */
        modules_place(&stacks->modules, record->pid, record->caller.pc, &(struct place){0});
}

/* Leaves out the shim's frames, and under Python those of the interpreter and its callers. */
static void unwind(struct stacks *stacks, const struct message *message, struct text copy,
                   int64_t now, struct backtrace *trace)
{
    const struct wire_caller *caller = &message->record.caller;
    pid_t pid = message->record.pid;
    struct registers registers = {.pc = caller->pc, .sp = caller->sp, .fp = caller->fp};
    struct remote memory = {.start = caller->sp, .copy = copy};
    backtrace_take(trace, &stacks->modules, pid, registers, &memory);
    if (trace->left_modules &&
        difference64(now, modules_read_at(&stacks->modules, pid)) > MAPPINGS_RETRY_AFTER) {
        modules_read(&stacks->modules, pid, caller->pc, caller->sp, now); /* a new library? */
        backtrace_take(trace, &stacks->modules, pid, registers, &memory);
    }
    size_t kept = 0;
    for (size_t i = 0; i < min_size(trace->certain, DEPTH_MAX); i++) {
        const struct module *module = trace->frames[i].module;
        if (message->text.size && is_interpreter(module))
            break;
        if (strcmp(basename(module->path), WIRE_SHIM_NAME) != 0)
            trace->frames[kept++] = trace->frames[i];
    }
    trace->count = kept;
}

int64_t stacks_emit(struct stacks *stacks, struct emitter *emitter, struct wire_page *page,
                    const struct message *message)
{
    const struct wire_record *record = &message->record;
    const struct wire_caller *caller = &record->caller;
    uint64_t key[] = {(uint64_t)record->pid, caller->pc, caller->sp};
    const int64_t *recent = map_find(&stacks->recent, KEY_OF(key));
    bool has_copy = caller->stack_size && page->has_ring;
    if (recent && !has_copy && !message->text.size &&
        record->end_ns - record->start_ns < CALL_BRIEF_NS)
        return *recent;

    struct backtrace trace;
    struct text copy = {has_copy ? wire_stack(page, caller->slot) : NULL,
                        has_copy ? caller->stack_size : 0};
    unwind(stacks, message, copy, emitter->clock(), &trace);
    if (has_copy)
        page->slots_taken[caller->slot] = false;
    int64_t id = add_python(stacks, emitter, message->text, 0);
    while (trace.count)
        id = add_native(stacks, emitter, id, &trace.frames[--trace.count]);
    if (stacks->recent.count >= RECENT_MAX)
        map_free(&stacks->recent);
    *(int64_t *)map_obtain(&stacks->recent, KEY_OF(key), sizeof id, SIZE_MAX) = id;
    return id;
}

/* For code that nvcc has compiled, some versions of addr2line give the right line of NAME.cu, but
 * the file as tmpxft_ID-N_NAME.cudafe1.cpp. `storage` holds the result. */
static struct text true_file(struct text file, struct buffer *storage)
{
    static const char SUFFIX[] = ".cudafe1.cpp";
    const char *start =
        file.data ? memmem(file.data, file.size, "tmpxft_", strlen("tmpxft_")) : NULL;
    const char *end =
        start ? memmem(start, (size_t)(file.data + file.size - start), SUFFIX, strlen(SUFFIX))
              : NULL;
    const char *dash = end ? memchr(start, '-', (size_t)(end - start)) : NULL;
    const char *name = dash ? memchr(dash, '_', (size_t)(end - dash)) : NULL;
    if (!name)
        return file;
    storage->size = 0;
    buffer_printf(storage, "%.*s.cu", (int)(end - name - 1), name + 1);
    return buffer_text(storage);
}

/* Inlined code gives a frame several lines. The first keeps its id, and the others become its
 * callers. */
static void emit_lines(struct emitter *emitter, struct frame *const *frames,
                       const struct buffer *lines, int64_t *last_id)
{
    const struct source_line *end =
        BUFFER_ITEMS(lines, struct source_line) + BUFFER_COUNT(lines, struct source_line);
    struct buffer name = {0};
    struct buffer file = {0};
    bool continued = false;
    buffer_each (const struct source_line, line, lines) {
        struct frame frame = *frames[line->index];
        bool is_inlined = line + 1 < end && line[1].index == line->index;
        if (!line->file.data && !continued && !is_inlined)
            continue; /* the name is then a guess from the nearest symbol */
        frame.id = continued ? *last_id : frame.id;
        frame.caller = is_inlined ? ++*last_id : frame.caller;
        /* For the outermost, the symbol is better: it has the namespaces of a static function. */
        struct text symbol = is_inlined ? (struct text){0}
                                        : module_symbol(frame.native.module, frame.native.address);
        struct event event = describe(&frame, symbol.size ? symbol : line->function, &name);
        event.frame.file = true_file(line->file, &file);
        event.frame.line = line->file.data ? line->line : ABSENT;
        emit_event(emitter, &event);
        continued = is_inlined;
    }
    buffer_free(&name);
    buffer_free(&file);
}

/* The system's libraries are never the user's site, and their debug files are slow to read. */
static bool may_have_lines(const struct module *module)
{
    bool is_system = !strncmp(module->path, "/usr/lib", strlen("/usr/lib")) ||
                     !strncmp(module->path, "/lib", strlen("/lib"));
    return module_is_unchanged(module) &&
           (elf_has_section(&module->elf, ".debug_line") ||
            (!is_system && elf_has_section(&module->elf, ".gnu_debuglink")));
}

void stacks_finish(struct stacks *stacks, struct emitter *emitter)
{
    int64_t deadline = clock_now() + LINES_WITHIN;
    int64_t last_id = (int64_t)stacks->frames.count;
    size_t most = min_size(stacks->frames.count, LINES_OF_A_FILE_MAX);
    struct frame **frames = allocate(most * sizeof(void *));
    uint64_t *addresses = allocate(most * sizeof *addresses);
    map_each (const struct module, module, &stacks->modules.files) {
        size_t count = 0;
        map_each (struct frame, frame, &stacks->frames) {
            if (frame->native.module == module && count < most) {
                addresses[count] = frame->native.address;
                frames[count++] = frame;
            }
        }
        struct buffer output = {0};
        struct buffer lines = {0};
        if (count && may_have_lines(module))
            addr2line_run(module->path, addresses, count, deadline, &output, &lines);
        if (lines.size)
            emit_lines(emitter, frames, &lines, &last_id);
        buffer_free(&output);
        buffer_free(&lines);
    }
    free(frames);
    free(addresses);
    modules_free(&stacks->modules);
    map_free(&stacks->frames);
    map_free(&stacks->recent);
}

/* Writes each frame once. It is named from symbols at once, so that a timeline that is cut short
 * has names, and is written again at the end with its source line. */
#include "sources/wire/frames.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "symbols/names.h"

#define CLOCK_CHECKED_EVERY_MS 20

struct frame {
    int64_t id;
    int64_t caller;
    struct native_frame native; /* zeroed for Python's */
    bool looked_up;             /* by addr2line */
};

static struct text symbol_of(const struct native_frame *native)
{
    return native->address ? module_symbol(native->module, native->address, native->function)
                           : (struct text){0};
}

/* Fills in what the address alone tells. `name` holds the function's. */
static struct event describe(const struct frame *frame, struct text symbol, struct buffer *name)
{
    struct event event = event_blank(EVENT_FRAME, 0);
    event.frame.id = frame->id;
    event.frame.caller = frame->caller;
    event.frame.module = text_of(frame->native.module->path);
    event.frame.offset = frame->native.address ? (int64_t)frame->native.address : ABSENT;
    name->size = 0;
    if (symbol.size) {
        names_readable(name, symbol);
        event.frame.function = buffer_text(name);
    } else if (frame->native.function) {
        event.frame.start = (int64_t)frame->native.function;
    }
    return event;
}

/* Looks up `frames->key`. Returns NULL past the limit. A new frame has no id yet. */
static struct frame *obtain(struct frames *frames, int64_t caller, size_t limit)
{
    buffer_append(&frames->key, &caller, sizeof caller);
    struct frame *frame =
        map_obtain(&frames->written, buffer_text(&frames->key), sizeof *frame, limit);
    frames->key.size = 0;
    return frame;
}

int64_t frames_native(struct frames *frames, int64_t caller, const struct native_frame *native,
                      size_t limit)
{
    buffer_put(&frames->key, KEY_OF(*native));
    struct frame *frame = obtain(frames, caller, limit);
    if (frame && !frame->id) {
        *frame = (struct frame){++frames->last_id, caller, .native = *native};
        struct buffer name = {0};
        struct event event = describe(frame, symbol_of(native), &name);
        emit_event(frames->emitter, &event);
        buffer_free(&name);
    }
    return frame ? frame->id : ABSENT;
}

int64_t frames_python(struct frames *frames, int64_t caller, const struct source_place *place,
                      size_t limit)
{
    buffer_printf(&frames->key, "%.*s %.*s", TEXT_ARGS(place->function), TEXT_ARGS(place->file));
    buffer_put(&frames->key, KEY_OF(place->line));
    struct frame *frame = obtain(frames, caller, limit);
    if (frame && !frame->id) {
        *frame = (struct frame){.id = ++frames->last_id, .caller = caller};
        struct event event = event_blank(EVENT_FRAME, 0);
        event.frame =
            (struct frame_event){frame->id,   caller,           place->function, place->file,
                                 place->line, .offset = ABSENT, .start = ABSENT};
        emit_event(frames->emitter, &event);
    }
    return frame ? frame->id : ABSENT;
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
        frames[line->index]->looked_up = true;
        struct frame frame = *frames[line->index];
        bool is_inlined = line + 1 < end && line[1].index == line->index;
        if (!line->file.data && !continued && !is_inlined)
            continue; /* the name is then a guess from the nearest symbol */
        frame.id = continued ? *last_id : frame.id;
        frame.caller = is_inlined ? ++*last_id : frame.caller;
        /* For the outermost, the symbol is better: it has the namespaces of a static function. */
        struct text symbol = is_inlined ? (struct text){0} : symbol_of(&frame.native);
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
bool frames_have_lines(struct frames *frames, const struct module *module)
{
    uintptr_t key = (uintptr_t)module;
    bool *known = map_find(&frames->with_lines, KEY_OF(key));
    if (known)
        return *known;
    bool is_system = starts_with(module->path, "/usr/lib") || starts_with(module->path, "/lib");
    known = map_add(&frames->with_lines, KEY_OF(key), sizeof *known);
    *known = elf_has_section(&module->elf, ".debug_line") ||
             (!is_system && elf_has_section(&module->elf, ".gnu_debuglink"));
    return *known;
}

static void start_lookup(struct frames *frames, const struct module *module)
{
    const char *path = frames_have_lines(frames, module) ? module_path_now(module) : NULL;
    if (!path)
        return;
    struct buffer addresses = {0};
    frames->asked.size = 0;
    map_each (struct frame, frame, &frames->written) {
        if (frame->native.module == module && frame->native.address && !frame->looked_up) {
            buffer_put(&addresses, KEY_OF(frame->native.address));
            buffer_append(&frames->asked, &frame, sizeof(void *));
        }
    }
    if (addresses.size)
        addr2line_start(&frames->lookup, path, BUFFER_ITEMS(&addresses, uint64_t),
                        BUFFER_COUNT(&addresses, uint64_t));
    if (frames->children)
        children_exclude(frames->children, frames->lookup.pid);
    buffer_free(&addresses);
}

static void end_lookup(struct frames *frames)
{
    pid_t pid = frames->lookup.pid;
    if (!frames->children) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    } else if (children_is_excluded(frames->children, pid)) { /* or else the loop has reaped it */
        kill(pid, SIGKILL);
        children_await(frames->children, pid);
    }
    struct buffer lines = {0};
    addr2line_finish(&frames->lookup, &lines);
    if (lines.size)
        emit_lines(frames->emitter, BUFFER_ITEMS(&frames->asked, struct frame *), &lines,
                   &frames->last_id);
    buffer_free(&lines);
    buffer_free(&frames->lookup.output);
    frames->lookup.pid = 0;
}

bool frames_tend(struct frames *frames)
{
    if (frames->lookup.pid &&
        (!addr2line_read(&frames->lookup) || clock_now() >= frames->give_up_at))
        end_lookup(frames);
    for (; !frames->lookup.pid && frames->next_module;
         frames->next_module = map_next(frames->next_module))
        if (clock_now() < frames->give_up_at)
            start_lookup(frames, frames->next_module);
    return frames->lookup.pid;
}

void frames_find_lines(struct frames *frames, int64_t within_ns)
{
    frames->give_up_at = clock_now() + within_ns;
    frames->next_module = map_first(&frames->modules.files);
    frames_tend(frames);
}

void frames_finish(struct frames *frames, int64_t within_ns)
{
    frames_find_lines(frames, within_ns);
    while (frames_tend(frames))
        poll(&(struct pollfd){frames->lookup.fd, POLLIN, 0}, 1, CLOCK_CHECKED_EVERY_MS);
    buffer_free(&frames->asked);
    modules_free(&frames->modules);
    map_free(&frames->written);
    map_free(&frames->with_lines);
    buffer_free(&frames->key);
}

/* Writes each frame once. It is named from symbols at once, so that a timeline that is cut short
 * has names, and is written again at the end with its source line. */
#include "sources/wire/frames.h"

#include <stdlib.h>

#include "symbols/addr2line.h"
#include "symbols/chosen.h"
#include "symbols/names.h"

struct frame {
    int64_t id;
    int64_t caller;
    struct native_frame native; /* zeroed for Python's */
    bool looked_up;             /* by addr2line */
};

static struct text symbol_of(const struct native_frame *native)
{
    if (!native->address)
        return (struct text){0};
    struct text symbol = module_symbol(native->module, native->address);
    return symbol.size ? symbol : chosen_symbol(native->module, native->function);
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
    bool is_system = !strncmp(module->path, "/usr/lib", strlen("/usr/lib")) ||
                     !strncmp(module->path, "/lib", strlen("/lib"));
    known = map_add(&frames->with_lines, KEY_OF(key), sizeof *known);
    *known = elf_has_section(&module->elf, ".debug_line") ||
             (!is_system && elf_has_section(&module->elf, ".gnu_debuglink"));
    return *known;
}

void frames_add_lines(struct frames *frames, int64_t within_ns)
{
    size_t most = frames->written.count;
    int64_t deadline = clock_now() + within_ns;
    struct frame **chosen = allocate(most * sizeof(void *));
    uint64_t *addresses = allocate(most * sizeof *addresses);
    map_each (const struct module, module, &frames->modules.files) {
        const char *path = frames_have_lines(frames, module) ? module_path_now(module) : NULL;
        if (!path)
            continue;
        size_t count = 0;
        map_each (struct frame, frame, &frames->written) {
            if (frame->native.module == module && frame->native.address && !frame->looked_up) {
                addresses[count] = frame->native.address;
                chosen[count++] = frame;
            }
        }
        struct buffer output = {0};
        struct buffer lines = {0};
        if (count)
            addr2line_run(path, addresses, count, deadline, &output, &lines);
        if (lines.size)
            emit_lines(frames->emitter, chosen, &lines, &frames->last_id);
        buffer_free(&output);
        buffer_free(&lines);
    }
    free(chosen);
    free(addresses);
}

void frames_finish(struct frames *frames, int64_t within_ns)
{
    frames_add_lines(frames, within_ns);
    modules_free(&frames->modules);
    map_free(&frames->written);
    map_free(&frames->with_lines);
    buffer_free(&frames->key);
}

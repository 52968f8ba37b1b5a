/* A name takes about ten reads of the process, so names are kept. They are kept only briefly, since
 * Python frees code and reuses its address. */
#include "sources/wire/python_names.h"

#define KEPT_FOR (SECOND / 2)
#define INTERPRETERS_MAX 4096

struct named {
    bool is_read;
    bool is_known;
    struct buffer function;
    struct buffer file;
    int64_t line;
};

static void forget_places(struct python_names *names)
{
    map_each (struct named, named, &names->places) {
        buffer_free(&named->function);
        buffer_free(&named->file);
    }
    map_free(&names->places);
}

void python_names_free(struct python_names *names)
{
    forget_places(names);
    map_free(&names->interpreters);
}

size_t python_names_find(struct python_names *names, struct frames *frames, pid_t pid,
                         struct text copied, struct source_place *places, size_t capacity)
{
    int64_t now = frames->emitter->clock();
    if (now - names->since_ns > KEPT_FOR) {
        forget_places(names);
        names->since_ns = now;
    }
    if (names->interpreters.count >= INTERPRETERS_MAX)
        map_free(&names->interpreters);
    struct python *python = map_obtain(&names->interpreters, KEY_OF(pid), sizeof *python, SIZE_MAX);
    if (!python->layout && !python_find(python, &frames->modules, pid))
        python->layout = NULL;
    size_t count = 0;
    struct python_frame frame;
    for (size_t at = 0; python->layout && count < capacity && at + sizeof frame <= copied.size;
         at += sizeof frame) {
        memcpy(&frame, copied.data + at, sizeof frame);
        uint64_t key[] = {(uint64_t)pid, frame.code, frame.instruction};
        struct named *named = map_obtain(&names->places, KEY_OF(key), sizeof *named, SIZE_MAX);
        if (!named->is_read)
            named->is_known =
                python_name_frame(python, frame, &named->function, &named->file, &named->line);
        named->is_read = true;
        if (named->is_known)
            places[count++] = (struct source_place){buffer_text(&named->function),
                                                    buffer_text(&named->file), named->line};
    }
    if (!count) /* the process may run another program now */
        map_remove(&names->interpreters, python);
    return count;
}

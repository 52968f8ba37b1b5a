/* Opens the export files and feeds their writers. */
#include "views/export/exports.h"

#include <stdlib.h>

#include "timeline/reader.h"

#define EXPORT_ROW(id, ...) &id##_EXPORT,
static const struct export_format *const FORMATS[EXPORT_KINDS] = {EXPORT_TABLE(EXPORT_ROW)};

static bool open_one(struct exports *exports, struct output *file, const char *path)
{
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        if (output_is_path(&exports->files[kind].output, path) ||
            (exports->on_stdout && !strcmp(path, "-"))) {
            complain("two exports cannot both go to %s", path);
            return false;
        }
    }
    if (!strcmp(path, "-")) {
        output_use_stdout(file);
        exports->on_stdout = true;
    } else if (reader_peek(path, NULL)) { /* as in --export-html run.*.jsonl */
        complain("cannot export to %s: it is a timeline. Is the export's own name missing?", path);
        return false;
    } else if (!output_open(file, path, OUTPUT_EXPORT)) {
        output_complain(path);
        return false;
    }
    return true;
}

bool exports_open(struct exports *exports, char *const paths[EXPORT_KINDS])
{
    *exports = (struct exports){0};
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        if (paths[kind] && !open_one(exports, &exports->files[kind].output, paths[kind])) {
            exports_discard(exports);
            return false;
        }
        exports->any |= paths[kind] != NULL;
    }
    return true;
}

void exports_begin(struct exports *exports, struct export_plan plan)
{
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        struct export_file *file = &exports->files[kind];
        output_begin(&file->output);
        file->plan = plan;
        file->state = file->output.path ? allocate(FORMATS[kind]->state_size) : NULL;
    }
}

/* Calls one function of each format that has been begun. */
#define CALL_EACH(exports, function, ...)                            \
    for (int kind = 0; kind < EXPORT_KINDS; kind++)                  \
        if ((exports)->files[kind].state && FORMATS[kind]->function) \
    FORMATS[kind]->function(&(exports)->files[kind], ##__VA_ARGS__)

static void pass_span(void *context, const struct span *span)
{
    CALL_EACH((struct exports *)context, span, span);
}

struct span_sink exports_span_sink(struct exports *exports)
{
    return (struct span_sink){exports->any ? pass_span : NULL, exports};
}

void exports_event(struct exports *exports, const struct analysis *run, const struct event *event)
{
    if (exports->any)
        CALL_EACH(exports, event, run, event);
}

bool exports_finish(struct exports *exports, struct runs runs, const struct comparison *comparison)
{
    CALL_EACH(exports, finish, runs, comparison);
    bool whole = true;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        whole &= output_close(&exports->files[kind].output);
    exports_discard(exports);
    return whole;
}

void exports_discard(struct exports *exports)
{
    CALL_EACH(exports, free);
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        output_discard(&exports->files[kind].output);
        free(exports->files[kind].state);
    }
}

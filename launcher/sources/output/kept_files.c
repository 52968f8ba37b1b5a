/* The notes on kept files, and catching up with them. */
#include "sources/output/kept_files.h"

#include "base/units.h"
#include "process/sharing.h"

#define FIRST_LOOK_AFTER (50 * MILLISECOND)
#define FAR_BEHIND_BYTES (32 * MIB)
#define CATCH_UP_WITHIN (3 * SECOND)

static const char *const STREAMS[WIRE_STREAMS] = {"stdout", "stderr"};

void kept_files_init(struct kept_files *files, struct sources *sources, int64_t origin_ns)
{
    *files = (struct kept_files){sources, origin_ns, origin_ns + FIRST_LOOK_AFTER};
    /* benchline's own messages would be read back as the job's lines. */
    complaints_defer(sources->order.relay->streams[sources->order.relay->merged ? 0 : 1].file.fd >=
                     0);
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (sources->order.relay->streams[i].is_device)
            emit_note(sources->emitter, NOTE_NO_CAPTURE,
                      "The job's %s is a device that it writes to directly, so its lines are not "
                      "recorded.",
                      STREAMS[i]);
}

/* A sibling may start after the job, when it is too late for a pipe. Each look comes at twice the
 * age of the one before, so a long job has few. */
static void look_for_other_writers(struct kept_files *files, int64_t now)
{
    files->look_due = now + (now - files->origin_ns);
    for (int i = 0; i < WIRE_STREAMS; i++) {
        const struct relay_stream *stream = &files->sources->order.relay->streams[i];
        pid_t sibling = stream->file.fd >= 0 ? sharing_sibling(stream->shared->identity) : 0;
        if (!sibling)
            continue;
        emit_note(files->sources->emitter, NOTE_OUTPUT_SHARED,
                  "Process %d, which is no part of the job, writes to the same file as its %s. Its "
                  "lines may be among those recorded. Put | cat before the redirection to keep "
                  "them apart.",
                  sibling, STREAMS[i]);
        files->look_due = INT64_MAX;
    }
}

void kept_files_tend(struct kept_files *files, int64_t now)
{
    struct sources *sources = files->sources;
    if (now >= files->look_due)
        look_for_other_writers(files, now);
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (growing_file_backlog(&sources->order.relay->streams[i].file) > FAR_BEHIND_BYTES &&
            sources->lines.splitters[i].binary_run == 0 && sources->lines.count)
            order_note_stall(&sources->order, ORDER_FILE_READER);
}

/* The last lines are kept, since that is where a benchmark prints its results. */
static void skip_to_last_lines(struct sources *sources, int index)
{
    int64_t skipped =
        growing_file_skip_lines(&sources->order.relay->streams[index].file, TAIL_BYTES);
    if (!skipped)
        return;
    lines_flush(&sources->lines, index, emitter_now(sources->emitter));
    emit_note(sources->emitter, NOTE_OUTPUT_SKIPPED,
              "The job wrote its %s faster than benchline could read it. %s before the last %s is "
              "in the file but not recorded, and phases and metrics leave it out.",
              STREAMS[index], label_bytes(skipped).s, label_bytes(TAIL_BYTES).s);
}

void kept_files_finish(struct kept_files *files)
{
    struct sources *sources = files->sources;
    int64_t deadline = clock_now() + CATCH_UP_WITHIN;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        const struct growing_file *file = &sources->order.relay->streams[i].file;
        while (growing_file_backlog(file)) {
            if (clock_now() > deadline)
                skip_to_last_lines(sources, i);
            sources_pump(sources, ORDER_READY);
        }
        /* Writers of binary formats go back to complete a header, and no line is the worse. */
        if (file->rewritten && !sources->lines.binary_bytes)
            emit_note(sources->emitter, NOTE_OUTPUT_REWRITTEN,
                      "The file that is the job's %s was truncated or rewritten during the run. "
                      "The recorded lines may differ from what it holds, and some may be missing.",
                      STREAMS[i]);
    }
    complaints_defer(false);
}

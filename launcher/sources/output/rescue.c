/* A buffer can be read only while its process lives, but a process that handles SIGTERM may yet
 * flush it. So the copies are kept until the end, and compared with the output that came after
 * them. */
#include "sources/output/rescue.h"

#include <unistd.h>

#include "inspect/diagnose/stdio_peek.h"
#include "inspect/diagnose/waits.h"
#include "process/sharing.h"

#define PROCESSES_PEEKED 256

struct copy {
    struct buffer text;
    size_t later_from; /* how much of the later output had come before it */
    enum stdio_content content;
};

/* A parent that leaves output in the pipe is not collecting it. */
static void find_collector(struct rescue *rescue, pid_t writer)
{
    struct descriptor output;
    struct buffer readers = {0};
    descriptor_inspect(&output, writer, STDOUT_FILENO);
    if (output.queued_bytes == 0)
        readers_find(&readers, writer, output.target, true);
    if (readers.size)
        memcpy(&rescue->collector, readers.data, sizeof rescue->collector);
    buffer_free(&readers);
}

void rescue_copy(struct rescue *rescue, const struct tree *tree, struct lines *lines,
                 struct wire_identity stream)
{
    lines->keeps_later = true;
    size_t peeked = 0;
    map_each (const struct job_process, process, &tree->processes) {
        if (!tree_state(tree, process) || peeked++ >= PROCESSES_PEEKED)
            continue;
        if (lines->silence.last_output_ns == ABSENT && !rescue->collector.pid)
            find_collector(rescue, process->pid);
        struct copy *copy =
            map_obtain(&rescue->copies, KEY_OF(process->pid), sizeof *copy, SIZE_MAX);
        int64_t whole;
        enum peek_result mode = stdio_peek(process->pid, &copy->text, &whole);
        copy->later_from = lines->later.size;
        copy->content = mode >= PEEK_NOT_FOUND ? STDIO_UNREAD
                        : copy->text.size      ? STDIO_HAD_TEXT
                                               : STDIO_EMPTY;
        /* A block on its way to a file of the job's own is data, not a message. */
        if (mode == PEEK_FULL && !descriptor_leads_to(process->pid, STDOUT_FILENO, stream))
            copy->text.size = 0;
    }
}

/* The same text may also have been rescued by the tracer, or from a fork. */
static bool has_arrived(const struct copy *copy, const struct lines *lines)
{
    struct text later = buffer_text(&lines->later);
    return memmem(later.data + copy->later_from, later.size - copy->later_from, copy->text.data,
                  copy->text.size);
}

void rescue_finish(struct rescue *rescue, struct lines *lines)
{
    map_each (struct copy, copy, &rescue->copies) {
        if (copy->text.size && !has_arrived(copy, lines)) {
            int64_t t_ns = emitter_now(lines->emitter);
            lines_feed(lines, LINES_RESCUED, buffer_text(&copy->text), t_ns);
            lines_flush(lines, LINES_RESCUED, t_ns);
        }
    }
}

enum stdio_content rescue_content(const struct rescue *rescue, pid_t pid)
{
    const struct copy *copy = map_find(&rescue->copies, KEY_OF(pid));
    return copy ? copy->content : STDIO_NOT_TRIED;
}

void rescue_free(struct rescue *rescue)
{
    map_each (struct copy, copy, &rescue->copies)
        buffer_free(&copy->text);
    map_free(&rescue->copies);
}

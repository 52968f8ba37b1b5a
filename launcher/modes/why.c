/* --why: looks at a process for half a second, and reads its threads' stacks. */
#include <unistd.h>

#include "inspect/job/tree.h"
#include "options.h"
#include "sources/watch/threads.h"
#include "views/export/exports.h"
#include "views/text/diagnosis.h"

#define LINES_WITHIN (5 * SECOND)

struct answer {
    struct diagnosis diagnosis;
    struct threads threads;
    struct sites sites;
};

static void accept_record(void *context, const struct event *event)
{
    struct answer *answer = context;
    if (event->type == EVENT_FRAME)
        sites_frame(&answer->sites, &event->frame);
    else
        threads_add(&answer->threads, &event->thread, event->t_ns);
}

/* The records that a run would write go straight to their analysis. */
static void read_threads(struct answer *answer, bool may_pause)
{
    struct emitter emitter;
    emitter_init(&emitter, (struct sink){.accept = accept_record, .context = answer}, clock_now, 0);
    struct frames frames = {.emitter = &emitter};
    threads_read(&answer->diagnosis.snapshot, &frames, may_pause);
    frames_finish(&frames, LINES_WITHIN);
    threads_finish(&answer->threads, &answer->sites);
}

static bool write_answer(const struct answer *answer, struct exports *exports, bool quiet)
{
    struct output text = {0};
    if (!quiet && !exports->on_stdout)
        output_use_stdout(&text);
    struct style style = style_for(STDOUT_FILENO);
    diagnosis_write(&text.buffer, &answer->diagnosis, &answer->threads, &answer->sites, &style);
    struct output *json = &exports->files[EXPORT_JSON].output;
    output_begin(json);
    diagnosis_write_json(&json->buffer, &answer->diagnosis, &answer->threads, &answer->sites);
    bool written = output_close(&text);
    return output_close(json) && written;
}

int why_main(const struct options *options)
{
    struct proc_stat stat;
    struct exports exports;
    if (!tree_check_root(options->pid, &stat))
        return STATUS_UNREADABLE;
    if (!exports_open(&exports, options->exports))
        return STATUS_FAILED;
    struct answer answer = {0};
    int status = STATUS_UNREADABLE;
    if (diagnosis_make(&answer.diagnosis, options->pid, options->expect)) {
        read_threads(&answer, options->pause);
        status = write_answer(&answer, &exports, options->quiet) ? 0 : STATUS_FAILED;
    } else {
        complain("process %d has ended%s", options->pid,
                 stat.state == 'Z' ? "; it is a zombie that its parent has not reaped" : "");
        exports_discard(&exports);
    }
    diagnosis_free(&answer.diagnosis);
    threads_free(&answer.threads);
    sites_free(&answer.sites);
    return status;
}

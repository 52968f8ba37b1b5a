/* --why: looks at a process for half a second, without stopping or changing it. */
#include <unistd.h>

#include "inspect/job/tree.h"
#include "options.h"
#include "views/export/exports.h"
#include "views/text/diagnosis.h"

static bool write_answer(const struct diagnosis *diagnosis, struct exports *exports, bool quiet)
{
    struct output text = {0};
    if (!quiet && !exports->on_stdout)
        output_use_stdout(&text);
    struct style style = style_for(STDOUT_FILENO);
    diagnosis_write(&text.buffer, diagnosis, &style);
    struct output *json = &exports->files[EXPORT_JSON].output;
    output_begin(json);
    diagnosis_write_json(&json->buffer, diagnosis);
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
    struct diagnosis diagnosis = {0};
    int status = STATUS_UNREADABLE;
    if (diagnosis_make(&diagnosis, options->pid, options->expect)) {
        status = write_answer(&diagnosis, &exports, options->quiet) ? 0 : STATUS_FAILED;
    } else {
        complain("process %d has ended%s", options->pid,
                 stat.state == 'Z' ? "; it is a zombie that its parent has not reaped" : "");
        exports_discard(&exports);
    }
    diagnosis_free(&diagnosis);
    return status;
}

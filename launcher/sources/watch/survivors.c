/* A process that the command started just before it ended may still be on its way to its exec, and
 * would be named wrongly. A helper that the command's end has woken, such as Python's resource
 * tracker, is on its way out and should not be named at all. So both get a moment. */
#include "sources/watch/survivors.h"

#include "base/units.h"

#define SETTLE_NS (250 * MILLISECOND)
#define LEAVING_CPU_NS (60 * MILLISECOND) /* more is real work, which the user must hear of */
#define SURVIVORS_NAMED 3

bool survivors_unsettled(struct watch *watch, int64_t command_ended_at)
{
    samples_stop(&watch->samples);
    bool may_be_leaving = samples_cpu_since_stop(&watch->samples) < LEAVING_CPU_NS;
    map_each (const struct job_process, process, &watch->tree.processes) {
        char state = tree_state(&watch->tree, process);
        bool starting = process->tracking.awaiting_load ||
                        (!process->tracking.recorded && !process->usage.stat.forked_only);
        bool leaving = may_be_leaving && (state == 'R' || state == 'D');
        if (state && (starting || leaving))
            return watch->emitter->clock() - command_ended_at < SETTLE_NS;
    }
    return false;
}

void survivors_note(const struct watch *watch, bool output_is_kept)
{
    struct buffer names = {0};
    size_t named = 0;
    map_each (const struct job_process, process, &watch->tree.processes)
        if (tree_state(&watch->tree, process) && named++ < SURVIVORS_NAMED)
            buffer_printf(&names, "%s%s (pid %d)", names.size ? ", " : "",
                          process->usage.has_stat ? process->usage.stat.name : process->name,
                          process->pid);
    if (named)
        emit_note(watch->emitter, NOTE_SURVIVORS,
                  "%zu %s still running at the end: %s%s. %s; --wait-all waits.", named,
                  plural((int64_t)named, "process was", "processes were"), buffer_string(&names),
                  named > SURVIVORS_NAMED ? " and others" : "",
                  output_is_kept ? "Later output is passed on but not recorded"
                                 : "benchline could leave no process behind to relay their output, "
                                   "so a write to it will fail");
    buffer_free(&names);
}

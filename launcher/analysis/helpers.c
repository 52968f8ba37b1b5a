/* docs/coverage.md states the rule for users. */
#include "analysis/helpers.h"

#define RUNNING_MAX 1024
#define RESOLUTION_NS (10 * MILLISECOND) /* a start and an end may be noticed together */
#define SHORT_NS (500 * MILLISECOND)
#define SLIGHT_SHARE 0.1 /* of the run, for all of them together */

/* Such a program is recorded at its end, or after a second, so the records do not show its length.
 */
static bool was_only_silent(const struct process_event *process)
{
    return process->reason == REASON_SILENT || process->reason == REASON_SECCOMP ||
           process->reason == REASON_FOLDER_REMOVED;
}

void helpers_change(struct helpers *helpers, const struct process_event *process, int64_t t_ns)
{
    if (process->event == UNKNOWN_CHOICE)
        return;
    int64_t *began_ns = map_find(&helpers->running, KEY_OF(process->pid));
    if (began_ns) {
        int64_t length = max64(t_ns - *began_ns, RESOLUTION_NS);
        helpers->total_ns = sum64(helpers->total_ns, length);
        helpers->longest_ns = max64(helpers->longest_ns, length);
        map_remove(&helpers->running, began_ns);
    }
    if (process->event == PROCESS_EXIT || process->coverage == COVERAGE_PRELOAD ||
        process->coverage == COVERAGE_PTRACE)
        return;
    began_ns = map_obtain(&helpers->running, KEY_OF(process->pid), sizeof *began_ns, RUNNING_MAX);
    if (began_ns)
        *began_ns = t_ns;
    if (!began_ns || was_only_silent(process))
        helpers->longest_ns = INT64_MAX;
}

void helpers_finish(struct helpers *helpers, int64_t wall_ns)
{
    helpers->are_slight = helpers->total_ns && !helpers->running.count &&
                          helpers->longest_ns <= SHORT_NS &&
                          ratio(helpers->total_ns, wall_ns) <= SLIGHT_SHARE;
    map_free(&helpers->running);
}

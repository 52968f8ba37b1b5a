/* Reads the status of one live thread in each process, as a first thread that has exited shows no
 * memory. */
#include "inspect/diagnose/footprint.h"

#include "inspect/diagnose/snapshot.h"

struct footprint footprint_read(pid_t root)
{
    struct footprint all = {0, ABSENT, ABSENT, ABSENT};
    struct tree tree;
    struct snapshot snapshot = {0};
    tree_init(&tree, root, NULL, &SYSTEM_PROBE);
    tree_list(&tree);
    snapshot_take(&snapshot, &tree);
    pid_t previous = 0;
    char status[PROC_FILE_MAX];
    map_each (const struct thread_reading, thread, &snapshot.threads) {
        if (thread->pid == previous || proc_is_benchline(thread->name) ||
            !proc_read_status(thread->tid, status))
            continue;
        previous = thread->pid;
        all.processes++;
        all.rss_bytes = sum64(all.rss_bytes, proc_field(status, "VmRSS"));
        all.peak_rss_bytes = max64(all.peak_rss_bytes, proc_field(status, "VmHWM"));
        all.swap_bytes = sum64(all.swap_bytes, proc_field(status, "VmSwap"));
    }
    snapshot_free(&snapshot);
    tree_free(&tree);
    return all;
}

/* Reads the page of this launcher, or of the one that a process's environment names. */
#include "inspect/diagnose/gpu_waits.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fd.h"

#define MEMBERS_ASKED 4 /* the first may be that launcher and its helpers */

static const char *const CALLS[OP_COUNT] = {
    [OP_GPU_WAIT] = "a synchronise call",
    [OP_COPY_PINNED] = "a copy",
    [OP_COPY_PAGEABLE] = "a copy",
    [OP_UNPIN] = "an unpin or free (or that is unpinning by now)",
};

static void read_page(struct snapshot *snapshot, struct wire_page *page)
{
    if (page->magic != WIRE_MAGIC || !page->counters_used)
        return;
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++) {
        pid_t tid = each->tid;
        unsigned subject = each->subject;
        int64_t since = each->entered_ns;
        struct thread_reading *thread =
            subject < OP_COUNT && since > 0 ? map_find(&snapshot->threads, KEY_OF(tid)) : NULL;
        if (thread && thread->pid == each->pid) {
            thread->gpu_call = CALLS[subject];
            thread->gpu_call_since = since;
        }
    }
}

static int open_page_of(pid_t pid)
{
    struct buffer environment = {0};
    const char *key = WIRE_ENV_FOLDER "=";
    proc_read_whole(pid, "environ", &environment);
    const char *found =
        environment.size ? memmem(environment.data, environment.size, key, strlen(key)) : NULL;
    char path[PATH_MAX] = "";
    if (found)
        snprintf(path, sizeof path, "/proc/%d/root%s/" WIRE_PAGE_NAME, pid, found + strlen(key));
    buffer_free(&environment);
    return found ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

void gpu_waits_find(struct snapshot *snapshot, const struct tree *tree)
{
    if (tree->page) {
        read_page(snapshot, tree->page);
        return;
    }
    int fd = -1;
    int asked = 0;
    map_each (const struct job_process, process, &tree->processes)
        if (fd < 0 && asked++ < MEMBERS_ASKED)
            fd = open_page_of(process->pid);
    struct stat status;
    bool is_whole = fd >= 0 && fstat(fd, &status) == 0 && status.st_size == WIRE_MAPPED_BYTES;
    void *page =
        is_whole ? mmap(NULL, WIRE_MAPPED_BYTES, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    fd_close(&fd);
    if (page != MAP_FAILED) {
        read_page(snapshot, page);
        munmap(page, WIRE_MAPPED_BYTES);
    }
}

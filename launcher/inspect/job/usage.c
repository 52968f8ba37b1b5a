/* Reads one process through descriptors that are kept open, which is several times cheaper. */
#include "inspect/job/usage.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

/* The kernel can take pages from a process that never runs. */
#define IDLE_MEMORY_EVERY SECOND
#define CLOCK_MOVES_WITHIN (1100 * MILLISECOND)
#define HEAP_ALIGNMENT (64 * MIB)
#define HEAP_HEADER_MAX 64

static const char *const FILE_NAMES[USAGE_FILES] = {"statm", "stat", "status", "io"};

void usage_init(struct usage *usage, pid_t pid, bool has_proc)
{
    *usage = (struct usage){.pid = pid, .has_proc = has_proc, .fds = {-1, -1, -1, -1}};
    usage->cpu_ns = usage->data_bytes = usage->rss_bytes = usage->hwm_bytes = ABSENT;
    usage->anon_bytes = usage->file_bytes = usage->shmem_bytes = usage->swap_bytes = ABSENT;
    usage->read_bytes = usage->write_bytes = usage->write_calls = ABSENT;
    usage->unique_bytes = ABSENT;
}

int64_t usage_cpu_clock(pid_t pid)
{
    /* The id that clock_getcpuclockid makes, without its extra system call. */
    return clock_read((clockid_t)(~(unsigned)pid << 3 | 2));
}

bool usage_is_process(pid_t pid)
{
    return usage_cpu_clock(pid) != ABSENT;
}

static bool read_file(struct usage *usage, enum usage_file file, const struct usage_pace *pace,
                      char *text, size_t capacity)
{
    usage->stale[file] = false;
    int *fd = &usage->fds[file];
    if (*fd < 0 && usage->has_proc)
        *fd = file_open(O_RDONLY, "/proc/%d/%s", usage->pid, FILE_NAMES[file]);
    ssize_t size = *fd < 0 ? 0 : pread(*fd, text, capacity - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    if (size <= 0 || *fd >= pace->descriptor_budget)
        fd_close(fd);
    return size > 0;
}

/* A main thread that has exited shows no memory, but the threads that live on do. */
static bool read_other_thread(const struct usage *usage, const char *file, char *text,
                              size_t capacity)
{
    if (!usage->has_stat || usage->stat.threads < 2)
        return false;
    DIR *threads = folder_open("/proc/%d/task", usage->pid);
    pid_t tid;
    while ((tid = folder_next_number(threads)) == usage->pid)
        continue;
    folder_close(threads);
    if (tid > 0 && !strcmp(file, "status"))
        return proc_read_status(tid, text);
    return tid > 0 && file_read(text, capacity, "/proc/%d/task/%d/%s", usage->pid, tid, file);
}

static void set_rss(struct usage *usage, int64_t rss_bytes)
{
    usage->rss_bytes = rss_bytes > 0 && !usage->borrows_memory ? rss_bytes : ABSENT;
    usage->hwm_bytes = max64(usage->hwm_bytes, usage->rss_bytes);
}

static void read_statm(struct usage *usage, const struct usage_pace *pace)
{
    char text[256];
    usage->memory_read_at = pace->now;
    read_file(usage, USAGE_STATM, pace, text, sizeof text);
    if (text[0] == '0')
        read_other_thread(usage, "statm", text, sizeof text);
    int64_t page_bytes = getpagesize();
    int64_t before = usage->rss_bytes;
    set_rss(usage, or_zero(proc_column(text, STATM_RESIDENT)) * page_bytes);
    int64_t data_pages = proc_column(text, STATM_DATA);
    usage->data_bytes = data_pages > 0 ? data_pages * page_bytes : ABSENT;
    usage->stale[USAGE_STATUS] |= usage->rss_bytes != before;
}

static bool shares_memory(pid_t child, pid_t parent)
{
    long order = syscall(SYS_kcmp, child, parent, KCMP_VM, 0, 0);
    if (order >= 0)
        return order == 0;
    /* Where kcmp is refused: a parent waits out its vfork in state D, with the same figures. */
    char own[256];
    char parents[256];
    struct proc_stat stat;
    return proc_read_stat(parent, &stat) && (stat.state == 'D' || stat.threads > 1) &&
           file_read(own, sizeof own, "/proc/%d/statm", child) &&
           file_read(parents, sizeof parents, "/proc/%d/statm", parent) && !strcmp(own, parents);
}

static void read_stat(struct usage *usage, const struct usage_pace *pace)
{
    char text[1024];
    bool first = !usage->has_stat;
    usage->stat_read_at = pace->now;
    if (!read_file(usage, USAGE_STAT, pace, text, sizeof text) ||
        !proc_parse_stat(text, &usage->stat))
        return;
    usage->has_stat = true;
    if (first || usage->borrows_memory)
        usage->borrows_memory =
            usage->stat.forked_only && shares_memory(usage->pid, usage->stat.ppid);
}

bool usage_refresh(struct usage *usage, const struct usage_pace *pace)
{
    int64_t cpu_ns = usage_cpu_clock(usage->pid);
    if (cpu_ns == ABSENT || cpu_ns < usage->cpu_ns) /* or its pid has been used again */
        return false;
    if (cpu_ns != usage->cpu_ns) {
        usage->ran_at = pace->now;
        for (int file = 0; file < USAGE_FILES; file++)
            usage->stale[file] = true;
    }
    usage->cpu_ns = cpu_ns;

    if (usage->borrows_memory ||
        (usage->stale[USAGE_STAT] && pace->now - usage->stat_read_at >= pace->slow_every))
        read_stat(usage, pace);
    if (usage->stale[USAGE_STATM] ||
        (pace->distrust_clock && pace->now - usage->ran_at < CLOCK_MOVES_WITHIN) ||
        pace->now - usage->memory_read_at >= IDLE_MEMORY_EVERY)
        read_statm(usage, pace);
    return true;
}

static void read_status(struct usage *usage, const struct usage_pace *pace)
{
    char text[PROC_FILE_MAX];
    read_file(usage, USAGE_STATUS, pace, text, sizeof text);
    if (strlen(text) == sizeof text - 1) /* a user with many groups */
        proc_read_status(usage->pid, text);
    if (!strstr(text, "VmRSS"))
        read_other_thread(usage, "status", text, sizeof text);
    int64_t rss_bytes = proc_field(text, "VmRSS");
    if (rss_bytes == ABSENT)
        return;
    set_rss(usage, rss_bytes);
    usage->anon_bytes = proc_field(text, "RssAnon");
    usage->file_bytes = proc_field(text, "RssFile");
    usage->shmem_bytes = proc_field(text, "RssShmem");
    usage->swap_bytes = proc_field(text, "VmSwap");
    usage->hugetlb_bytes = or_zero(proc_field(text, "HugetlbPages"));
    int64_t hwm_bytes = proc_field(text, "VmHWM");
    if (usage->old_hwm_bytes == ABSENT)
        usage->old_hwm_bytes = or_zero(hwm_bytes);
    if (hwm_bytes > usage->old_hwm_bytes)
        usage->hwm_bytes = max64(usage->hwm_bytes, hwm_bytes);
}

void usage_detail(struct usage *usage, const struct usage_pace *pace)
{
    if (usage->stale[USAGE_STATUS] && usage->rss_bytes != ABSENT)
        read_status(usage, pace);
    char text[512];
    if (!usage->stale[USAGE_IO] || pace->now - usage->io_read_at < pace->slow_every)
        return;
    usage->io_read_at = pace->now;
    if (read_file(usage, USAGE_IO, pace, text, sizeof text)) {
        usage->read_bytes = proc_field(text, "read_bytes");
        usage->write_bytes = proc_field(text, "write_bytes");
        usage->write_calls = proc_field(text, "syscw");
    }
}

struct usage_rollup usage_rollup(const struct usage *usage)
{
    char text[2048];
    if (!file_read(text, sizeof text, "/proc/%d/smaps_rollup", usage->pid))
        read_other_thread(usage, "smaps_rollup", text, sizeof text);
    return (struct usage_rollup){proc_field(text, "Pss"), proc_field(text, "LazyFree"),
                                 proc_field(text, "AnonHugePages")};
}

/* The first heap of a thread's arena begins with a pointer to the arena, which follows at once. */
int64_t usage_arenas(const struct usage *usage)
{
    int64_t count = 1;
    struct buffer maps = {0};
    struct proc_mapping mapping;
    uint64_t arena;
    if (proc_read_whole(usage->pid, "maps", &maps))
        for (const char *cursor = maps.data; proc_next_mapping(&cursor, &mapping);)
            count += mapping.writable && !mapping.inode && mapping.start % HEAP_ALIGNMENT == 0 &&
                     proc_read_memory(usage->pid, mapping.start, &arena, sizeof arena) &&
                     arena > mapping.start && arena - mapping.start <= HEAP_HEADER_MAX;
    buffer_free(&maps);
    return count;
}

void usage_close(struct usage *usage)
{
    for (int file = 0; file < USAGE_FILES; file++)
        fd_close(&usage->fds[file]);
}

/* /proc, as proc(5) describes it and as far as the kernel at hand provides it. */
#include "base/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define FLAG_FORKED_ONLY 0x40 /* PF_FORKNOEXEC */
#define NUMBER_LIMIT (INT64_MAX / 16)

/* Columns of stat, counted from the one after the state. */
enum {
    STAT_PPID = 0,
    STAT_FLAGS = 5,
    STAT_MINOR,
    STAT_CHILDREN_MINOR,
    STAT_MAJOR,
    STAT_CHILDREN_MAJOR,
    STAT_USER,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 16,
    STAT_START_TIME = 18,
    STAT_STACK_START = 24,
    STAT_COLUMNS,
};

/* Takes one word off the line. ABSENT if it is not a number that is safe to add up. */
static int64_t take_number(const char **cursor)
{
    const char *at = *cursor;
    while (*at == ' ' || *at == '\t')
        at++;
    int64_t value = *at >= '0' && *at <= '9' ? 0 : ABSENT;
    for (; *at >= '0' && *at <= '9'; at++)
        if (value != ABSENT)
            value = value < NUMBER_LIMIT / 10 ? value * 10 + (*at - '0') : ABSENT;
    while (*at && *at != ' ' && *at != '\t' && *at != '\n')
        at++;
    *cursor = at;
    return value;
}

static int64_t scaled(int64_t value, int64_t unit)
{
    return value == ABSENT || value > NUMBER_LIMIT / unit ? ABSENT : value * unit;
}

int64_t proc_column(const char *text, int index)
{
    while (index--)
        take_number(&text);
    return take_number(&text);
}

bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
    /* The name may hold anything, brackets included. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    const char *cursor = close + 3;
    int64_t column[STAT_COLUMNS];
    for (int i = 0; i < STAT_COLUMNS; i++)
        column[i] = take_number(&cursor);
    if (column[STAT_PPID] == ABSENT || column[STAT_PPID] > INT32_MAX)
        return false;

    int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    int64_t major = sum64(column[STAT_MAJOR], column[STAT_CHILDREN_MAJOR]);
    *stat = (struct proc_stat){
        .state = close[2],
        .ppid = (pid_t)column[STAT_PPID],
        .forked_only = or_zero(column[STAT_FLAGS]) & FLAG_FORKED_ONLY,
        .faults = sum64(sum64(column[STAT_MINOR], column[STAT_CHILDREN_MINOR]), major),
        .major_faults = major,
        .own_faults = sum64(column[STAT_MINOR], column[STAT_MAJOR]),
        .cpu_ns = scaled(sum64(column[STAT_USER], column[STAT_SYSTEM]), tick),
        .system_ns = scaled(column[STAT_SYSTEM], tick),
        .children_cpu_ns =
            scaled(sum64(column[STAT_CHILDREN_USER], column[STAT_CHILDREN_SYSTEM]), tick),
        .threads = column[STAT_THREADS],
        .start_ticks = column[STAT_START_TIME],
        .stack_start = or_zero(column[STAT_STACK_START]),
    };
    memcpy(stat->name, open + 1, min_size((size_t)(close - open - 1), PROC_NAME_MAX - 1));
    return true;
}

bool proc_read_stat(pid_t pid, struct proc_stat *stat)
{
    char text[1024];
    return file_read(text, sizeof text, "/proc/%d/stat", pid) && proc_parse_stat(text, stat);
}

int64_t proc_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length) {
        if ((at != text && at[-1] != '\n') || (at[length] != ':' && at[length] != ' '))
            continue;
        at += length + 1;
        int64_t value = take_number(&at);
        return strncmp(at, " kB", 3) == 0 ? scaled(value, KIB) : value;
    }
    return ABSENT;
}

int64_t proc_parse_pressure(const char *text)
{
    const char *total = strncmp(text, "some ", 5) == 0 ? strstr(text, "total=") : NULL;
    return total ? scaled(proc_column(total + strlen("total="), 0), MICROSECOND) : ABSENT;
}

int64_t proc_read_pressure(const char *resource)
{
    char text[256];
    file_read(text, sizeof text, "/proc/pressure/%s", resource);
    return proc_parse_pressure(text);
}

int64_t proc_reaped_write_calls(void)
{
    char with_children[512];
    char own[512];
    file_read(with_children, sizeof with_children, "/proc/self/io");
    file_read(own, sizeof own, "/proc/thread-self/io");
    return difference64(proc_field(with_children, "syscw"), proc_field(own, "syscw"));
}

bool proc_read_whole(pid_t pid, const char *file, struct buffer *out)
{
    return file_read_whole(path_of("/proc/%d/%s", pid, file).s, out);
}

bool proc_read_status(pid_t tid, char text[PROC_FILE_MAX])
{
    struct buffer whole = {0};
    bool found = proc_read_whole(tid, "status", &whole);
    const char *groups = whole.size >= PROC_FILE_MAX ? strstr(whole.data, "\nGroups:") : NULL;
    snprintf(text, PROC_FILE_MAX, "%.*s%s",
             (int)(groups ? (size_t)(groups - whole.data) : whole.size), whole.data,
             groups ? strchrnul(groups + 1, '\n') : "");
    buffer_free(&whole);
    return found;
}

bool proc_next_mapping(const char **cursor, struct proc_mapping *mapping)
{
    static const char DELETED[] = " (deleted)";
    const size_t deleted_size = sizeof DELETED - 1;
    const char *at = *cursor;
    if (!*at)
        return false;
    const char *end = strchrnul(at, '\n');
    *cursor = *end ? end + 1 : end;

    /* start-end permissions offset device inode path */
    char *after;
    *mapping = (struct proc_mapping){.start = strtoull(at, &after, 16)};
    if (after < end && *after == '-')
        mapping->end = strtoull(after + 1, &after, 16);
    mapping->readable = end - after > 4 && after[1] == 'r';
    mapping->writable = end - after > 4 && after[2] == 'w';
    mapping->executable = end - after > 4 && after[3] == 'x';
    mapping->offset = end - after > 6 ? strtoull(after + 5, &after, 16) : 0;
    mapping->device = end - after > 1 ? strtoull(after, &after, 16) << 32 : 0;
    if (end - after > 1 && *after == ':') {
        mapping->device |= strtoull(after + 1, &after, 16);
        mapping->inode = after < end ? strtoull(after, NULL, 10) : 0;
    }
    for (int spaces = 0; at < end && spaces < 5; at++)
        spaces += *at == ' ';
    while (at < end && *at == ' ')
        at++;
    size_t size = (size_t)(end - at);
    mapping->deleted = size > deleted_size && !memcmp(end - deleted_size, DELETED, deleted_size);
    mapping->path = (struct text){at, size - (mapping->deleted ? deleted_size : 0)};
    return true;
}

bool proc_has_mapped(pid_t pid, const char *part)
{
    struct buffer maps = {0};
    bool found = proc_read_whole(pid, "maps", &maps) && strstr(maps.data, part);
    buffer_free(&maps);
    return found;
}

bool proc_read_link(pid_t pid, const char *link, char *target, size_t capacity)
{
    ssize_t size = readlink(path_of("/proc/%d/%s", pid, link).s, target, capacity - 1);
    target[size > 0 ? size : 0] = '\0';
    return size > 0;
}

struct statx proc_fd_status(pid_t pid, int fd)
{
    struct statx status = {0};
    statx(AT_FDCWD, path_of("/proc/%d/fd/%d", pid, fd).s, AT_STATX_DONT_SYNC,
          STATX_INO | STATX_TYPE, &status);
    return status;
}

struct path proc_deleted_file(pid_t pid, const struct proc_mapping *mapping)
{
    char executable[PATH_MAX];
    if (proc_read_link(pid, "exe", executable, sizeof executable) &&
        !strncmp(executable, mapping->path.data, mapping->path.size))
        return path_of("/proc/%d/exe", pid);
    return path_of("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
}

bool proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    if (process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
        return true;
    /* Container profiles often refuse that call and still allow the file. */
    int fd = file_open(O_RDONLY, "/proc/%d/mem", pid);
    bool read_all = fd >= 0 && pread(fd, out, size, (off_t)address) == (ssize_t)size;
    fd_close(&fd);
    return read_all;
}

bool proc_usable(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && proc_column(self, 0) == getpid();
}

/* Parsers and readers for /proc. A value that a file lacks is ABSENT. */
#ifndef BASE_PROC_H
#define BASE_PROC_H

#include <sys/types.h>

#include "base/fd.h"

#define PROC_NAME_MAX 32
#define PROC_FILE_MAX 8192

enum { STATM_RESIDENT = 1, STATM_DATA = 5 }; /* columns */

struct proc_stat {
    char name[PROC_NAME_MAX];
    char state;
    pid_t ppid;
    bool forked_only; /* it has not called exec since it was forked */
    int64_t faults;   /* minor and major, with those of reaped children */
    int64_t major_faults;
    int64_t own_faults;
    int64_t cpu_ns;
    int64_t system_ns;       /* the part of that in the kernel */
    int64_t children_cpu_ns; /* of reaped children */
    int64_t threads;
    int64_t start_ticks;
    int64_t stack_start; /* changes at exec; 0 if hidden */
};

struct proc_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* 0 for anonymous memory */
    bool readable;
    bool writable;
    bool executable;
    bool deleted;
    struct text path; /* without " (deleted)"; empty for anonymous memory */
};

bool proc_parse_stat(const char *text, struct proc_stat *stat);
bool proc_read_stat(pid_t pid, struct proc_stat *stat);

/* The number after `key` at the start of a line, as in status, io, meminfo and cgroup files. One
 * followed by " kB" comes back in bytes. */
int64_t proc_field(const char *text, const char *key);

/* The number in column `index`, counted from 0, of a line of numbers. */
int64_t proc_column(const char *text, int index);

/* The total time in a pressure file during which some task was stalled. */
int64_t proc_parse_pressure(const char *text);
int64_t proc_read_pressure(const char *resource);

/* The write calls of all reaped descendants of this process, which must have one thread. */
int64_t proc_reaped_write_calls(void);

/* Reads a whole file under /proc/PID into `out`, terminated. */
bool proc_read_whole(pid_t pid, const char *file, struct buffer *out);

/* Reads the status of a process or thread. A list of groups that would not fit is left out. */
bool proc_read_status(pid_t tid, char text[PROC_FILE_MAX]);

/* Parses the line of a maps file at `*cursor` and moves past it. False at the end. */
bool proc_next_mapping(const char **cursor, struct proc_mapping *mapping);

/* Whether the process has mapped a file with this in its path. */
bool proc_has_mapped(pid_t pid, const char *part);

/* Where a link under /proc/PID leads. Returns false, and an empty string, if that is hidden. */
bool proc_read_link(pid_t pid, const char *link, char *target, size_t capacity);

/* Where a descriptor leads, or zeros. From the cache only: the process may be stuck on a file
 * server that would hold this up too. */
struct statx proc_fd_status(pid_t pid, int fd);

/* A way to the file of a mapping that is marked as deleted. The kernel keeps the executable for its
 * owner, and libraries for root. */
struct path proc_deleted_file(pid_t pid, const struct proc_mapping *mapping);

/* Copies from another process's memory. */
bool proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size);

/* Whether a process of this name is benchline or one of its helpers. */
static inline bool proc_is_benchline(const char *name)
{
    return !strcmp(name, "benchline") || starts_with(name, "bl-");
}

/* Whether /proc is there and numbers processes as this one does. */
bool proc_usable(void);

#endif

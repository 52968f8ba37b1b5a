/* The readings of one process. Its CPU clock is the cheapest thing to read, and says whether the
 * process has run at all; the files in /proc are read only when they can have changed. */
#ifndef INSPECT_JOB_USAGE_H
#define INSPECT_JOB_USAGE_H

#include "base/proc.h"

enum usage_file { USAGE_STATM, USAGE_STAT, USAGE_STATUS, USAGE_IO, USAGE_FILES };

struct usage {
    pid_t pid;
    bool has_proc;
    int fds[USAGE_FILES];
    bool stale[USAGE_FILES]; /* the process has run since the file was read */
    int64_t ran_at;          /* when its clock was last seen to move */
    int64_t memory_read_at;
    int64_t stat_read_at;
    int64_t io_read_at;
    bool has_stat;
    struct proc_stat stat;
    bool borrows_memory; /* a vfork child, which shows its parent's */

    int64_t cpu_ns; /* its own */
    int64_t rss_bytes;
    int64_t data_bytes; /* private, writable mappings */
    int64_t anon_bytes;
    int64_t file_bytes;
    int64_t shmem_bytes;
    int64_t swap_bytes;
    int64_t hugetlb_bytes; /* which are no part of RSS; 0 if not known */
    int64_t hwm_bytes;     /* the highest seen, across execs */
    int64_t old_hwm_bytes; /* reached before -p began to record, and so not counted */
    int64_t read_bytes;
    int64_t write_bytes;
    int64_t write_calls;

    int64_t unique_bytes; /* these three are kept by sharing.c */
    int64_t unique_at_anon_bytes;
    bool awaits_probes;

    int64_t reported_at; /* for usage records */
    int64_t reported_cpu_ns;
    int64_t reported_rss_bytes;
};

struct usage_pace {
    int64_t now;
    int64_t slow_every; /* for what changes slowly or is costly to read */
    int descriptor_budget;
    bool distrust_clock; /* a tickless CPU moves a running process's clock only once a second */
};

void usage_init(struct usage *usage, pid_t pid, bool has_proc);

/* A process's own CPU time, or ABSENT if there is no such process. */
int64_t usage_cpu_clock(pid_t pid);
bool usage_is_process(pid_t pid);

/* Reads CPU time, RSS and at times stat. False if the process is gone. */
bool usage_refresh(struct usage *usage, const struct usage_pace *pace);

/* Reads the parts of RSS, the high-water mark and at times I/O. */
void usage_detail(struct usage *usage, const struct usage_pace *pace);

struct usage_rollup {
    int64_t pss_bytes;
    int64_t lazy_bytes; /* given back with MADV_FREE, and not yet taken by the kernel */
    int64_t thp_bytes;  /* anonymous, in transparent huge pages */
};

/* Slow, and it stalls the process's own mmap calls meanwhile. */
struct usage_rollup usage_rollup(const struct usage *usage);

/* How many arenas glibc's malloc has made, the main one included. */
int64_t usage_arenas(const struct usage *usage);

void usage_close(struct usage *usage);

#endif

/* Which processes belong to the job. */
#ifndef INSPECT_JOB_TREE_H
#define INSPECT_JOB_TREE_H

#include "base/map.h"
#include "common/wire.h"
#include "inspect/job/program.h"
#include "inspect/job/usage.h"
#include "process/children.h"

/* What the timeline has said of a process, and what is still open. Kept by lifecycle.c. */
struct tracking {
    int64_t fork_seen_at; /* the clock, or 0 */
    bool recorded;        /* it has a start record */
    int coverage;
    int reason;
    bool awaiting_load;     /* it runs a new program, with no load record yet */
    int64_t awaiting_since; /* the clock */
    int64_t next_look_at;
    char *path;      /* of that program, if the exec was announced */
    int seen_reason; /* why /proc shows it to be uncovered, or UNKNOWN_CHOICE */
    bool was_seen;
    bool environment_lost;
    bool loader_only; /* no program will run, as under ldd */
    bool presumed;    /* taken as covered before its load record came */
    int64_t image;    /* the stack address of the program last accounted for; 0 if not read yet */
    bool forked_only;
    bool labelled; /* samples.c has looked for this program's script */
    bool outside;  /* it reports from outside the tree, and counts as gone for all else */
};

struct job_process {
    pid_t pid;
    pid_t ppid;
    char name[PROC_NAME_MAX];
    bool verified;   /* /proc confirms that this pid is in the tree */
    int64_t gone_at; /* the clock; 0 while it lives */
    struct usage usage;
    struct tracking tracking;
};

/* Where readings of processes come from: the system, or a test. */
struct probe {
    int64_t (*cpu_used)(void);
    bool (*is_process)(pid_t pid);
    bool (*read_stat)(pid_t pid, struct proc_stat *stat);
    bool (*has_mapped)(pid_t pid, const char *part);
    void (*inspect)(struct program *program, const char *path);
    bool (*refresh)(struct usage *usage, const struct usage_pace *pace);
    void (*detail)(struct usage *usage, const struct usage_pace *pace);
};

extern const struct probe SYSTEM_PROBE;

struct tree {
    const struct probe *probe;
    struct map processes; /* parents before their children */
    pid_t self;
    pid_t root;
    const struct children *children; /* NULL when the job is not the launcher's own */
    struct wire_page *page;          /* likewise */
    bool has_proc;
    int descriptor_budget;
    int last_pid_fd;
    pid_t probed_to; /* the kernel's last pid at the latest look */
    pid_t listed_to; /* and at the latest listing of /proc; 0 to list everything */
    int64_t listings;
    int64_t listing_due;
    bool listing_needed;
    int64_t departed_cpu_ns; /* of removed processes, as last seen */
};

/* For a pid that the user gave. Complains and returns false unless it is a process in sight. */
bool tree_check_root(pid_t pid, struct proc_stat *stat);

/* With `children`, the root has just been started by this process. */
void tree_init(struct tree *tree, pid_t root, const struct children *children,
               const struct probe *probe);

struct job_process *tree_find(const struct tree *tree, pid_t pid);

/* Adds a process that is known only from its own records. tree_verify checks that later, if it
 * lives. */
struct job_process *tree_add(struct tree *tree, pid_t pid, pid_t ppid);
void tree_verify(struct tree *tree, struct job_process *process, int64_t now);

/* Takes in the forks that the shim has pointed out. */
void tree_adopt_forks(struct tree *tree, struct wire_forks *forks);

/* Looks for new descendants, at little cost. */
void tree_discover(struct tree *tree, int64_t now);

/* Looks for them in a way that misses none. */
void tree_list(struct tree *tree);

/* Its state letter at this moment: '?' if /proc does not tell, and 0 once it has exited. */
char tree_state(const struct tree *tree, const struct job_process *process);

/* Sends a signal to every process. */
void tree_signal(const struct tree *tree, int number);

/* Sends SIGPIPE to those who write to this pty through `fd`. A pty does not tell who wrote to it,
 * so of those who could have, the ones with a child are taken to be waiting for it. */
void tree_break_pipe(const struct tree *tree, int fd, const char *pty);

void tree_remove(struct tree *tree, struct job_process *process);
void tree_free(struct tree *tree);

#endif

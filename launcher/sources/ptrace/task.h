/* One traced thread, and the records that the tracer sends for it in the shim's place. */
#ifndef SOURCES_PTRACE_TASK_H
#define SOURCES_PTRACE_TASK_H

#include "common/call.h"
#include "sources/ptrace/breakpoints.h"

/* The tracer's way to the launcher. */
struct launcher_link {
    struct wire_page *page;
    int pipe;
    int streams[WIRE_STREAMS]; /* O_PATH, so that holding them keeps no pipe open; or -1 */
    int opened[WIRE_STREAMS];  /* their write ends, while records are being sent; or -1 */
};

/* Closes the write ends, so that the launcher can see the end of the output. */
void link_release_streams(struct launcher_link *link);

struct task {
    pid_t pid;
    struct breakpoints breakpoints; /* `image` is NULL until the thread runs a known program */
    bool in_call;
    bool interrupted;  /* that call, by a signal */
    bool has_returned; /* from some call, in this program */
    uint64_t call_stack;
    struct running_call call;
    struct burst burst;
    int64_t least_cpu_ns; /* of any call so far; 0 before the first */
    int64_t last_work_ns;
};

/* Adds the position in the output, and sends. */
void task_send(struct launcher_link *link, struct wire_record record, struct text text);
struct wire_record task_record(const struct task *task, enum wire_kind kind);

/* Starts or finishes a call. */
void task_hit(struct task *task, struct launcher_link *link, const struct hit *hit);

/* A signal is about to be delivered. */
void task_signalled(struct task *task);

/* Sends what is still in stdout's buffer. The thread must be at its exit stop. */
void task_rescue(const struct task *task, struct launcher_link *link);

#endif

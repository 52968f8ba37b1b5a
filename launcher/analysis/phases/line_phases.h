/* Phases that output lines start (--phase) and end (--phase-end). */
#ifndef ANALYSIS_PHASES_LINE_PHASES_H
#define ANALYSIS_PHASES_LINE_PHASES_H

#include "base/buffer.h"
#include "timeline/event.h"

struct analysis;

enum line_origin { FROM_STDOUT, FROM_STDERR, FROM_LOG, LINE_ORIGINS };

/* A zeroed struct is ready. */
struct line_phases {
    bool unfinished[LINE_ORIGINS];           /* the latest line was only a piece */
    const struct phase *ended[LINE_ORIGINS]; /* by an earlier piece of that line */
    bool started_by_result;                  /* --phase matched what a harness prints afterwards */
    struct buffer carried;                   /* the phase that is open before a window */
    bool is_carried;
    enum { WINDOW_AHEAD, WINDOW_OPENED, WINDOW_DONE } window;
};

/* Once the run's expressions are known. */
void line_phases_start(struct analysis *analysis);

/* After the line's metrics have been read. */
void line_phases_accept(struct analysis *analysis, const struct line_event *line, int64_t t_ns);

/* For a line outside the window of --from and --to, and for that window's start. */
void line_phases_carry(struct analysis *analysis, const struct line_event *line, int64_t t_ns);
void line_phases_open_window(struct analysis *analysis);

#endif

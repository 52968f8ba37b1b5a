/* The command line. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "analysis/compare/gate.h"
#include "base/words.h"
#include "sources/ptrace/tracer.h"
#include "views/export/export.h"

#define BENCHLINE_VERSION "0.3.0"

/* benchline's own exit statuses. */
enum {
    STATUS_OVER = 1, /* --fail-over; or no sample was taken */
    STATUS_UNREADABLE = 2,
    STATUS_TIMED_OUT = 124,
    STATUS_FAILED = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
};

enum mode {
    MODE_RUN,
    MODE_ATTACH,
    MODE_WHY,
    MODE_REPORT,
    MODE_COMPARE,
    MODE_SERIES,
    MODE_HELP,
    MODE_VERSION
};

/* Strings point into argv. */
struct options {
    enum mode mode;
    char **operands; /* the command, or the files; ends with NULL */
    size_t operand_count;
    pid_t pid;

    char *output;
    char *exports[EXPORT_KINDS];
    char *expect;
    char *prepare;
    char *each;              /* NAME=A,B,C */
    struct buffer baselines; /* struct words */
    struct buffer phases;    /* struct text, as are the next four */
    struct buffer phase_ends;
    struct buffer metrics;
    struct buffer functions;
    struct buffer followed;
    int64_t from_ns;
    int64_t to_ns;
    int64_t for_ns;
    int64_t interval_ns;
    int64_t timeout_ns;
    int64_t kill_after_ns;
    struct buffer limits; /* struct limit */
    int runs;
    int warmup;
    int what_if; /* enum what_if_id, or UNKNOWN_CHOICE */
    int buffer;  /* enum buffer_mode */
    int ptrace;  /* enum ptrace_mode */
    bool quiet;
    bool live;
    bool pty;
    bool no_capture;
    bool pss;
    bool heap;
    bool profile;
    bool pause;
    bool gpu;
    bool wait_all;
    bool timeline;

    /* A series sets these for each of its runs. */
    char *final_output;  /* the timeline's path once its folder has moved */
    bool input_withheld; /* stdin has data that the run does not get */
    int64_t runnable;    /* the machine's other threads that want a CPU, or ABSENT */
    int64_t online_cpus; /* or ABSENT */
};

/* Complains in one line and returns false if the arguments are wrong. Free the options either way.
 */
bool options_parse(struct options *options, char **argv);
void options_help(struct buffer *out);
void options_free(struct options *options);

static inline struct text_list options_list(const struct buffer *texts)
{
    return (struct text_list){BUFFER_ITEMS(texts, struct text), BUFFER_COUNT(texts, struct text)};
}

static inline struct line_rules options_line_rules(const struct options *options)
{
    return (struct line_rules){options_list(&options->phases), options_list(&options->phase_ends),
                               options_list(&options->metrics)};
}

/* 1 unless something is compared. */
size_t options_count_sides(const struct options *options);

/* One for each mode. Each returns the exit status; a run may instead die of the command's signal.
 */
int run_main(const struct options *options);
int attach_main(const struct options *options);
int why_main(const struct options *options);
int report_main(const struct options *options);
int series_main(const struct options *options);

#endif

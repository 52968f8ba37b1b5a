/* What the summaries say about a --what-if. modes/run/ makes the change. */
#include "analysis/what_if.h"

#include "base/utf8.h"
#include "base/words.h"

#define SUGGESTED_COMMAND_MAX 120
#define THREAD_HEAP_BYTES (64 * MIB)
#define REFAULTS_FROM_TIMES 2 /* the peak */

#define WHAT_IF_ROW(id, ...) {__VA_ARGS__},
const struct what_if WHAT_IFS[WHAT_IF_COUNT] = {WHAT_IF_TABLE(WHAT_IF_ROW)};

const struct what_if *what_if_of(const struct analysis *run)
{
    for (int id = 0; id < WHAT_IF_COUNT; id++)
        if (text_is(run->run.what_if, WHAT_IFS[id].name))
            return &WHAT_IFS[id];
    return NULL;
}

void what_if_describe(struct buffer *out, const struct what_if *what_if)
{
    buffer_printf(out, "Under --what-if %s, %s", what_if->name, what_if->effect);
    if (what_if->tunables)
        buffer_printf(out, ": GLIBC_TUNABLES=%s", what_if->tunables);
    else
        buffer_puts(out, ", and its calls are not recorded.");
}

static bool has_trims(const struct analysis *run)
{
    return account_of(&run->accounts, &OPS[OP_TRIM])->totals.count > 0;
}

/* Short helpers do not count. */
static bool is_covered(const struct analysis *run)
{
    return run->coverage == RUN_COVERED_FULL || run->helpers.are_slight;
}

static bool never_trims(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++)
        if (has_trims(runs.items[i]) || !is_covered(runs.items[i]))
            return false;
    return runs.count > 0;
}

static bool still_refaults(const struct analysis *changed, struct runs plain)
{
    double faulted = (double)or_zero(changed->faults) * (double)or_zero(changed->run.page_bytes);
    return plain.count && changed->faults > or_zero(plain.items[0]->faults) / 2 &&
           changed->peak_rss_bytes >= THREAD_HEAP_BYTES &&
           faulted > REFAULTS_FROM_TIMES * (double)changed->peak_rss_bytes;
}

void what_if_doubt(struct buffer *out, const struct analysis *changed, struct runs plain)
{
    const struct what_if *what_if = what_if_of(changed);
    if (!what_if)
        return;
    bool skips_trims = what_if == &WHAT_IFS[WHAT_IF_NO_TRIM];
    const char *name = what_if->name;
    const char *obstacle = analysis_note(changed, NOTE_WHAT_IF_OBSTACLE);
    if (obstacle)
        buffer_puts(out, obstacle);
    else if (skips_trims && has_trims(changed))
        buffer_printf(out, "--what-if %s could not take effect in a static program: it trimmed.",
                      name);
    else if (skips_trims && never_trims(plain))
        buffer_printf(out, "--what-if %s could not take effect: malloc_trim was never called.",
                      name);
    else if (changed->allocator[0])
        buffer_printf(out, "--what-if %s could not take effect where malloc comes from %s.", name,
                      changed->allocator);
    else if (!is_covered(changed))
        buffer_printf(out, "--what-if %s may not have taken effect: %s not covered.", name,
                      changed->coverage == RUN_COVERED_NONE ? "the program was"
                                                            : "some of the processes were");
    else if (what_if == &WHAT_IFS[WHAT_IF_KEEP_HEAP] && still_refaults(changed, plain))
        buffer_printf(out,
                      "--what-if %s may not have taken effect: the job still faults in far more "
                      "than its peak. "
                      "A block of 64 MiB or more that a thread allocates is kept only with "
                      "MALLOC_ARENA_MAX=1.",
                      name);
}

/* False if the command would not fit a line, or could not be pasted as it is shown. */
static bool quote_command(struct buffer *out, const struct analysis *run)
{
    struct text_list argv = run->run.argv;
    for (size_t i = 0; i < argv.count && out->size <= SUGGESTED_COMMAND_MAX; i++) {
        if (!text_equal(argv.items[i], run->real_argv.items[i]))
            return false;
        bool like_an_option = !i && argv.items[i].data[0] == '-';
        buffer_puts(out, like_an_option ? " -- " : " ");
        words_quote(out, argv.items[i]);
    }
    struct buffer shown = {0};
    utf8_show(&shown, buffer_text(out));
    bool unchanged = text_equal(buffer_text(&shown), buffer_text(out));
    buffer_free(&shown);
    return argv.count && unchanged && out->size <= SUGGESTED_COMMAND_MAX;
}

void what_if_put_command(struct buffer *out, const struct analysis *run)
{
    struct buffer command = {0};
    buffer_puts(out, quote_command(&command, run) ? buffer_string(&command) : " COMMAND");
    buffer_free(&command);
}

void what_if_suggest(struct buffer *out, const struct analysis *run, enum what_if_id id)
{
    if (run->run.what_if.size)
        return;
    buffer_printf(out, " Check it: benchline --what-if %s", WHAT_IFS[id].name);
    what_if_put_command(out, run);
}

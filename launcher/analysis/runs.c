/* Numbers runs, and groups their findings. */
#include "analysis/runs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool run_has_failed(const struct analysis *run)
{
    return !(run->complete || run->goes_on) || run->exit.timed_out || run->exit.signal != ABSENT ||
           or_zero(run->exit.code);
}

bool runs_share_command(const struct analysis *a, const struct analysis *b)
{
    bool same = a->real_argv.count == b->real_argv.count;
    for (size_t i = 0; same && i < a->real_argv.count; i++)
        same = text_equal(a->real_argv.items[i], b->real_argv.items[i]);
    return same;
}

bool runs_are_repeats(const struct analysis *a, const struct analysis *b)
{
    return runs_share_command(a, b) && text_equal(a->run.what_if, b->run.what_if) &&
           text_equal(a->run.each, b->run.each);
}

bool runs_are_alike(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++)
        if (run_has_failed(runs.items[i]) || !runs_are_repeats(runs.items[i], runs.items[0]))
            return false;
    return true;
}

bool runs_have_finding(struct runs runs, const char *code)
{
    for (size_t i = 0; i < runs.count; i++)
        if (analysis_has_finding(runs.items[i], code))
            return true;
    return false;
}

bool ranks_add(struct ranks *ranks, int64_t rank)
{
    rank = or_zero(rank);
    ranks->repeated |=
        (*(int *)map_obtain(&ranks->seen, KEY_OF(rank), sizeof(int), SIZE_MAX))++ > 0;
    return !ranks->repeated;
}

struct numbered_run run_number(const struct analysis *run, size_t index, bool by_rank)
{
    struct numbered_run result = {run, index, by_rank ? "rank" : "run",
                                  by_rank ? or_zero(run->run.rank) : (int64_t)index + 1, ""};
    snprintf(result.label, sizeof result.label, "%s %" PRId64, result.noun, result.number);
    return result;
}

static int by_number(const void *a, const void *b)
{
    return ORDER_OF(((const struct numbered_run *)a)->number,
                    ((const struct numbered_run *)b)->number);
}

struct numbered_run *runs_number(struct runs runs, bool *by_rank)
{
    struct ranks ranks = {0};
    for (size_t i = 0; i < runs.count; i++)
        *by_rank = ranks_add(&ranks, runs.items[i]->run.rank);
    map_free(&ranks.seen);
    struct numbered_run *numbered = allocate(runs.count * sizeof *numbered);
    for (size_t i = 0; i < runs.count; i++)
        numbered[i] = run_number(runs.items[i], i, *by_rank);
    qsort(numbered, runs.count, sizeof *numbered, by_number);
    return numbered;
}

struct map runs_group_findings(const struct numbered_run *runs, size_t count)
{
    struct map groups = {0};
    for (const struct numbered_run *each = runs; each < runs + count; each++) {
        buffer_each (const struct finding, finding, &each->run->findings) {
            int earlier = 0;
            buffer_each (const struct finding, other, &each->run->findings)
                earlier += other < finding && !strcmp(other->code, finding->code);
            char key[64];
            snprintf(key, sizeof key, "%s %d", finding->code, earlier);
            struct finding_group *group =
                map_obtain(&groups, text_of(key), sizeof *group, SIZE_MAX);
            if (group->first)
                group->others++;
            else
                *group = (struct finding_group){each, finding->text, 0, earlier > 0};
        }
    }
    return groups;
}

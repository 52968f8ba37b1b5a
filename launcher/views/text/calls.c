/* The summary's tables of timed calls and of the functions of --time. */
#include <inttypes.h>

#include "base/utf8.h"
#include "views/text/summary.h"

#define UNFINISHED_SHOWN 3
#define SITES_OF_AN_OP 3
#define SITES_IN_ALL 6        /* past that, each op shows only its costliest */
#define MORE_SITES_SHARE 0.02 /* of an op's time; sites that took less go unmentioned */
#define COPIED_ONCE_FROM 0.95
#define SLIGHT_SHARE 0.01 /* of the run */
#define WAITING_SHARE 0.25
#define OVERLAPPING_BELOW 0.9   /* wall time over the sum of the calls */
#define TIGHT_MEMORY_SHARE 0.05 /* of the run, with the machine stalled on memory */
#define MATCHES_SHOWN 3
#define MATCH_WIDTH 60
#define MODULE_WIDTH 30
#define HOOK_NOTICEABLE_SHARE 0.1

#define TIME_COLUMNS COLUMN("count", 7), COLUMN("total", 11), COLUMN("max", 11), COLUMN("of run", 8)

static void time_cells(struct table *table, const struct call_totals *totals, int64_t wall_ns)
{
    cell_count(table, totals->count);
    cell_duration(table, wall_ns);
    cell_duration(table, totals->max_ns);
}

static void bytes_cells(struct table *table, const struct op_account *account)
{
    const struct call_totals *totals = &account->totals;
    struct buffer text = {0};
    if (totals->sized)
        buffer_puts(&text, bytes_word(&account->op));
    if (account->op.bytes == BYTES_PINNED && totals->sized_ns)
        buffer_printf(&text, " at %s/s",
                      label_bytes(round64(ratio(totals->bytes, totals->sized_ns) * SECOND)).s);
    if (totals->sized && totals->sized < totals->count - totals->failed)
        buffer_printf(&text, " (measured on %" PRId64 " calls)", totals->sized);
    if (totals->failed)
        buffer_printf(&text, "  %" PRId64 " failed", totals->failed);
    cell_printf(table, "%s", totals->sized ? label_bytes(totals->bytes).s : "");
    cell_printf(table, "%s", text.size ? buffer_string(&text) + 1 : "");
    buffer_free(&text);
}

static bool call_row(struct table *table, const struct analysis *run,
                     const struct op_account *account)
{
    struct buffer name = {0};
    buffer_puts(&name, account->op.name);
    if (account->function[0])
        buffer_printf(&name, " (%s%s)", account->function, account->several_functions ? ", …" : "");
    bool added = table_add_row(table, buffer_text(&name));
    buffer_free(&name);
    if (added) {
        time_cells(table, &account->totals, account_elapsed(account, account->totals.total_ns));
        cell_share(table, account->time.covered_ns, run->wall_ns);
        bytes_cells(table, account);
    }
    return added;
}

static void payoff_cell(struct table *table, const struct payoff *payoff)
{
    double times = ratio(payoff->copied_bytes, payoff->bytes);
    if (payoff->bytes && !payoff->copied_bytes)
        cell_printf(table, ", no copy seen");
    else if (payoff->bytes && times < COPIED_ONCE_FROM)
        cell_printf(table, ", %s of it copied", label_bytes(payoff->copied_bytes).s);
    else if (payoff->bytes && times < 2 - COPIED_ONCE_FROM)
        cell_printf(table, ", copied once");
    else if (payoff->bytes)
        cell_printf(table, ", copied %s times", label_number((double)round64(10 * times) / 10).s);
}

static void site_row(struct table *table, const struct analysis *run, const struct site *site)
{
    const struct op_account *account = account_of(&run->accounts, site->op);
    const struct call_totals *totals = &site->totals;
    struct table_row *row = table_add_frame(table, &run->sites, site->frame, site->stack);
    if (!row)
        return;
    row->is_nested = true;
    int64_t wall_ns = min64(site->wall_ns, account->time.covered_ns);
    time_cells(table, totals, wall_ns);
    if (table->is_full)
        cell_share(table, wall_ns, run->wall_ns);
    else
        cell_empty(table);
    cell_printf(table, "%s", totals->sized ? label_bytes(totals->bytes).s : "");
    payoff_cell(table, &site->payoffs.all);
}

static void site_rows(struct table *table, const struct analysis *run, const struct op *op,
                      int *shown_in_all)
{
    /* On the page, one op's sites leave room for the ops that follow. */
    size_t most = table->is_full
                      ? table->room / 2
                      : (size_t)min64(SITES_OF_AN_OP, max64(SITES_IN_ALL - *shown_in_all, 1));
    size_t shown = 0;
    int64_t more = 0;
    int64_t more_ns = 0;
    const struct op_account *account = account_of(&run->accounts, op);
    int64_t unplaced = account->totals.count;
    buffer_each (const struct site, site, &run->sites.sorted) {
        if (site->op != op)
            continue;
        unplaced -= site->totals.count;
        if (shown == most) {
            more++;
            more_ns = sum64(more_ns, site->totals.total_ns);
            continue;
        }
        site_row(table, run, site);
        shown++;
        ++*shown_in_all;
    }
    if (more && (table->is_full || ratio(more_ns, account->totals.total_ns) >= MORE_SITES_SHARE))
        table_add_note(table, true, "and %" PRId64 " more %s, in --export-json", more,
                       plural(more, "site", "sites"));
    if (shown && unplaced > 0 && cause_is_counted(op->cause))
        table_add_note(table, true, "and %" PRId64 " %s with no site recorded", unplaced,
                       plural(unplaced, "call", "calls"));
}

static void waiting_note(struct table *table, const struct op_account *account, bool traced)
{
    const struct call_totals *totals = &account->totals;
    int64_t waiting = totals->total_ns - totals->work_ns - totals->queued_ns;
    if (account->op.cause == CAUSE_GPU_INIT || waiting < MILLISECOND ||
        ratio(waiting, totals->total_ns) < WAITING_SHARE)
        return;
    const char *for_tracer = traced ? ", also for benchline's tracer" : "";
    if (totals->gpu_wait_ns > waiting / 2)
        table_add_note(table, true, "%s of that was waiting for the GPU.",
                       label_duration(account_elapsed(account, totals->gpu_wait_ns)).s);
    else if (ratio(account->time.covered_ns, totals->total_ns) < OVERLAPPING_BELOW)
        table_add_note(
            table, true,
            "Only %s was work, of %s summed over the threads; for the rest they waited%s.",
            label_duration(totals->work_ns).s, label_duration(totals->total_ns).s, for_tracer);
    else
        table_add_note(table, true, "Only %s of that was work; for the rest the thread waited%s.",
                       label_duration(account_elapsed(account, totals->work_ns)).s, for_tracer);
}

static void trim_notes(struct table *table, const struct analysis *run)
{
    const struct trims *trims = &run->trims;
    const struct held_up *held_up = &trims->held_up;
    if (trims->released_bytes >= MIB && trims->refault_bytes != ABSENT &&
        !analysis_has_finding(run, "trim_refault")) {
        struct buffer text = {0};
        trims_describe(&text, trims);
        table_add_note(table, true, "%s", buffer_string(&text));
        buffer_free(&text);
    }
    if (held_up->count)
        table_add_note(table, true,
                       "During %" PRId64 " long %s (%s), CPU use fell "
                       "from %.1f to %.1f cores: threads that allocate wait for a trim.",
                       held_up->count, plural(held_up->count, "trim", "trims"),
                       label_duration(held_up->total_ns).s, ratio(held_up->millicores_before, 1000),
                       ratio(held_up->millicores_during, 1000));
}

static void unfinished_notes(struct table *table, const struct analysis *run)
{
    size_t shown = 0;
    map_each (const struct open_call, open, &run->accounts.open) {
        if (shown++ == UNFINISHED_SHOWN) {
            table_add_note(table, false, "and %zu more like that",
                           run->accounts.open.count - UNFINISHED_SHOWN);
            break;
        }
        table_add_note(table, false, "%.*s in process %" PRId64 " began at %s and %s",
                       TEXT_ARGS(open->record.name), or_zero(open->record.pid),
                       label_duration(open->call.start_ns).s,
                       run->running                 ? "has not returned yet"
                       : or_zero(run->exit.dropped) ? "never returned, or its record was lost"
                                                    : "never returned");
    }
}

/* Names the programs whose calls could not be seen, where that is too slight for a warning. */
static void put_unseen(struct buffer *out, const struct analysis *run)
{
    const struct processes *processes = &run->processes;
    bool helpers = run->helpers.are_slight;
    const struct uncovered *uncovered = processes->uncovered + (helpers ? 0 : REASON_NO_LIBC);
    while (!uncovered->count)
        uncovered++;
    int64_t others = (helpers ? processes->uncovered_programs : uncovered->count) - 1;
    buffer_puts(out, helpers ? "(could not see into " : "(");
    utf8_show(out, text_of(uncovered->first.name));
    if (others)
        buffer_printf(out, " and %" PRId64 " more", others);
    if (helpers)
        buffer_puts(out, others ? ", short helpers)" : ", a short helper)");
    else
        buffer_puts(out, ": static with no libc, as in Go)");
}

static bool has_minor_gap(const struct analysis *run)
{
    buffer_each (const struct finding, finding, &run->minor_findings)
        if (!strcmp(finding->code, "not_covered"))
            return true;
    return false;
}

static bool has_row(const struct op_account *account)
{
    return account->totals.count && !account->is_function;
}

static bool any_calls(const struct analysis *run)
{
    map_each (const struct op_account, account, &run->accounts.ops)
        if (has_row(account))
            return true;
    return false;
}

static bool only_helpers_unseen(const struct analysis *run)
{
    return run->helpers.are_slight && !analysis_has_finding(run, "not_covered");
}

void no_calls_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    static const char *const NO_CALLS[] = {
        [RUN_COVERED_FULL] = "0 calls of malloc_trim or CUDA pinning",
        [RUN_COVERED_PARTIAL] = "0 in the processes observed; others could not be seen",
        [RUN_COVERED_NONE] = "could not be seen",
    };
    if (any_calls(run))
        return;
    bool lost = run->coverage == RUN_COVERED_FULL && (or_zero(run->exit.dropped) || !run->complete);
    put_label(out, style, "calls");
    buffer_puts(out, run->accounts.open.count   ? "none returned"
                     : lost                     ? "none recorded"
                     : only_helpers_unseen(run) ? "none seen"
                                                : NO_CALLS[run->coverage]);
    if (has_minor_gap(run)) {
        buffer_puts(out, "   ");
        put_unseen(out, run);
    }
    buffer_putc(out, '\n');
}

/* A table of several runs has one heading for all, so there each run has a note instead. */
static void calls_heading(struct table *table, const struct analysis *run)
{
    struct column columns[] = {
        NAME_COLUMN("calls"),
        TIME_COLUMNS,
        COLUMN("bytes", 12),
        SUFFIX_COLUMN,
    };
    if (table->run && run->coverage != RUN_COVERED_FULL)
        table_add_note(table, false, "Not all calls could be seen.");
    else if (run->coverage != RUN_COVERED_FULL && !only_helpers_unseen(run))
        columns[0] = (struct column)NAME_COLUMN("calls (not all could be seen)");
    table_set_columns(table, columns, COUNT_OF(columns));
    if (!table->run && has_minor_gap(run))
        put_unseen(&table->caption, run);
}

void calls_table(struct table *table, const struct analysis *run)
{
    const struct accounts *accounts = &run->accounts;
    calls_heading(table, run);
    int sites_shown = 0;
    map_each (const struct op_account, account, &accounts->ops) {
        if (!has_row(account) || !call_row(table, run, account))
            continue;
        bool is_slight = cause_is_counted(account->op.cause) &&
                         ratio(account->time.covered_ns, run->wall_ns) < SLIGHT_SHARE;
        if (table->is_full || (account->op.cause != CAUSE_GPU_INIT && !is_slight))
            site_rows(table, run, &account->op, &sites_shown);
        waiting_note(table, account, run->processes.traced_programs);
        if (account->op.bytes == BYTES_RELEASED)
            trim_notes(table, run);
    }
    unfinished_notes(table, run);
    if (account_of(accounts, &OPS[OP_TRIM])->totals.bytes &&
        (or_zero(run->memory.highest.swap_bytes) >= MIB ||
         ratio(run->memory.highest.memory_pressure_ns, run->wall_ns) > TIGHT_MEMORY_SHARE))
        table_add_note(table, false,
                       "Memory was tight, so some of what trims seem to release may be the "
                       "kernel reclaiming pages.");
}

static void put_matches(struct buffer *out, const struct timed_function *function)
{
    size_t shown = 0;
    size_t width = 0;
    map_each (const void, each, &function->functions) {
        if (shown && (shown == MATCHES_SHOWN || width + map_key(each).size > MATCH_WIDTH))
            break;
        buffer_puts(out, shown++ ? ", " : "");
        width += utf8_show_short(out, map_key(each), MATCH_WIDTH);
    }
    if (shown < function->functions.count)
        buffer_printf(out, " and %zu more", function->functions.count - shown);
    if (function->symbols.count > function->functions.count)
        buffer_printf(out, " (%zu symbols)", function->symbols.count);
    buffer_puts(out, " in ");
    utf8_show_short(out, text_of(function->module), MODULE_WIDTH);
    buffer_puts(out, function->several_modules ? " and elsewhere" : "");
}

static void function_notes(struct table *table, const struct timed_function *function,
                           const struct call_totals *totals)
{
    if (function->symbols.count) {
        struct buffer text = {0};
        put_matches(&text, function);
        table_add_note(table, true, "%s", buffer_string(&text));
        buffer_free(&text);
    }
    if (!totals->count)
        table_add_note(table, true, "Calls that the compiler inlined would not show.");
    if (function->untimed > 0)
        table_add_note(table, true,
                       "The time of %" PRId64
                       " %s is missing: no return was seen, or a JIT was the caller.",
                       function->untimed, plural(function->untimed, "call", "calls"));
    int64_t cost = round64((double)totals->count * (double)function->hook_ns);
    if (ratio(cost, totals->total_ns) >= HOOK_NOTICEABLE_SHARE)
        table_add_note(table, true,
                       "Timing adds about %s to each call, %s in all, and part of that is in "
                       "the total.",
                       label_duration(function->hook_ns).s, label_duration(cost).s);
}

static void function_cells(struct table *table, const struct analysis *run,
                           const struct timed_function *function, const struct op_account *account)
{
    const struct call_totals *totals = &account->totals;
    cell_count(table, totals->count);
    if (!totals->total_ns)
        return;
    cell_duration(table, totals->total_ns);
    cell_duration(table, totals->max_ns);
    cell_share(table, account->time.covered_ns, run->wall_ns);
    int64_t change = or_zero(function->rss_change_bytes);
    if (max64(change, -change) >= MIB)
        cell_printf(table, " RSS %s by %s during slow calls", change < 0 ? "fell" : "rose",
                    label_bytes(max64(change, -change)).s);
}

void functions_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("functions"),
        TIME_COLUMNS,
        SUFFIX_COLUMN,
    };
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    map_each (const struct timed_function, function, &run->functions.names) {
        const struct op_account *account = functions_account(function, &run->accounts);
        if (!table_add_row(table, map_key(function)))
            continue;
        if (!account) {
            cell_printf(table, "could not be seen");
            continue;
        }
        function_cells(table, run, function, account);
        function_notes(table, function, &account->totals);
    }
}

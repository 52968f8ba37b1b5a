/* A row for each op, and what else there is to say under it. */
#include "views/text/calls.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"

#define UNFINISHED_SHOWN 3
#define SITES_OF_AN_OP 3
#define SITES_IN_ALL 6 /* past that, each op shows only its costliest */
#define SITE_WIDTH 72
#define COPIED_ONCE_FROM 0.95
#define SLIGHT_SHARE 0.01 /* of the run */
#define WAITING_SHARE 0.25
#define TIGHT_MEMORY_SHARE 0.05 /* of the run, with the machine stalled on memory */

static void call_row(struct buffer *out, const struct analysis *run,
                     const struct op_account *account)
{
    const struct call_totals *totals = &account->totals;
    struct buffer name = {0};
    buffer_puts(&name, account->op.name);
    if (account->function[0])
        buffer_printf(&name, " (%s%s)", account->function, account->several_functions ? ", …" : "");
    put_row_name(out, buffer_text(&name));
    buffer_free(&name);
    buffer_printf(out, "%7" PRId64 " %10s %10s %7s", totals->count,
                  label_duration(account_elapsed(account, totals->total_ns)).s,
                  label_duration(totals->max_ns).s,
                  label_percent(ratio(account->time.covered_ns, run->wall_ns)).s);
    if (totals->sized)
        buffer_printf(out, " %11s%s", label_bytes(totals->bytes).s, bytes_word(&account->op));
    if (account->op.bytes == BYTES_PINNED && totals->sized_ns)
        buffer_printf(out, " at %s/s",
                      label_bytes(round64(ratio(totals->bytes, totals->sized_ns) * SECOND)).s);
    if (totals->sized && totals->sized < totals->count - totals->failed)
        buffer_printf(out, " (measured on %" PRId64 " calls)", totals->sized);
    if (totals->failed)
        buffer_printf(out, "  %" PRId64 " failed", totals->failed);
    buffer_putc(out, '\n');
}

static void put_payoff(struct buffer *out, const struct payoff *payoff)
{
    double times = ratio(payoff->copied_bytes, payoff->bytes);
    if (payoff->bytes && !payoff->copied_bytes)
        buffer_puts(out, ", no copy seen");
    else if (payoff->bytes && times < COPIED_ONCE_FROM)
        buffer_printf(out, ", %s of it copied", label_bytes(payoff->copied_bytes).s);
    else if (payoff->bytes && times < 2 - COPIED_ONCE_FROM)
        buffer_puts(out, ", copied once");
    else if (payoff->bytes)
        buffer_printf(out, ", copied %s times", label_number((double)round64(10 * times) / 10).s);
}

/* A long name pushes the figures to the next line, since its end is the file and line. */
static void site_row(struct buffer *out, const struct analysis *run, const struct site *site)
{
    const struct call_totals *totals = &site->totals;
    struct buffer name = {0};
    frame_put(&name, site->frame, false);
    buffer_puts(out, "    ");
    int spare = ROW_NAME_WIDTH - 4 - (int)utf8_show_short(out, buffer_text(&name), SITE_WIDTH);
    buffer_free(&name);
    char count[24];
    if (spare + 7 <= snprintf(count, sizeof count, "%" PRId64, totals->count)) {
        buffer_putc(out, '\n');
        spare = ROW_NAME_WIDTH;
    }
    buffer_printf(
        out, "%*s %10s %10s", spare + 7, count,
        label_duration(account_elapsed(account_of(&run->accounts, site->op), totals->total_ns)).s,
        label_duration(totals->max_ns).s);
    if (totals->sized)
        buffer_printf(out, " %19s", label_bytes(totals->bytes).s);
    put_payoff(out, &site->payoffs.all);
    buffer_putc(out, '\n');
}

static void site_rows(struct buffer *out, const struct analysis *run, const struct op *op,
                      int *shown_in_all)
{
    int shown = 0;
    int64_t more = 0;
    int64_t unplaced = account_of(&run->accounts, op)->totals.count;
    buffer_each (const struct site, site, &run->sites.sorted) {
        if (site->op != op)
            continue;
        unplaced -= site->totals.count;
        if (shown && (shown == SITES_OF_AN_OP || *shown_in_all >= SITES_IN_ALL)) {
            more++;
            continue;
        }
        site_row(out, run, site);
        shown++;
        ++*shown_in_all;
    }
    if (more)
        buffer_printf(out, "    and %" PRId64 " more %s, in --export-json\n", more,
                      plural(more, "site", "sites"));
    if (shown && unplaced > 0 && cause_is_counted(op->cause))
        buffer_printf(out, "    and %" PRId64 " %s only counted\n", unplaced,
                      plural(unplaced, "call that was", "calls that were"));
}

static void waiting_row(struct buffer *out, const struct op_account *account, bool traced)
{
    const struct call_totals *totals = &account->totals;
    int64_t waiting = totals->total_ns - totals->work_ns - totals->queued_ns;
    if (account->op.cause == CAUSE_GPU_INIT || waiting < MILLISECOND ||
        ratio(waiting, totals->total_ns) < WAITING_SHARE)
        return;
    if (totals->gpu_wait_ns > waiting / 2)
        buffer_printf(out, "    %s of that was waiting for the GPU%s.\n",
                      label_duration(account_elapsed(account, totals->gpu_wait_ns)).s,
                      account->op.cause == CAUSE_COPIES ? " (an estimate)" : "");
    else
        buffer_printf(out, "    Only %s of that was work; for the rest the thread waited%s.\n",
                      label_duration(account_elapsed(account, totals->work_ns)).s,
                      traced ? ", also for benchline's tracer" : "");
}

static void trim_rows(struct buffer *out, const struct analysis *run)
{
    const struct trims *trims = &run->trims;
    const struct held_up *held_up = &trims->held_up;
    if (trims->released_bytes >= MIB && trims->refault_bytes != ABSENT &&
        !analysis_has_finding(run, "trim_refault")) {
        buffer_puts(out, "    ");
        trims_describe(out, trims);
        buffer_putc(out, '\n');
    }
    if (held_up->count)
        buffer_printf(out,
                      "    During %" PRId64 " long %s (%s), CPU use fell "
                      "from %.1f to %.1f cores: threads that allocate wait for a trim.\n",
                      held_up->count, plural(held_up->count, "trim", "trims"),
                      label_duration(held_up->total_ns).s, ratio(held_up->millicores_before, 1000),
                      ratio(held_up->millicores_during, 1000));
}

static void unfinished_calls(struct buffer *out, const struct analysis *run)
{
    size_t shown = 0;
    map_each (const struct open_call, open, &run->accounts.open) {
        if (shown++ == UNFINISHED_SHOWN) {
            buffer_printf(out, "  and %zu more like that\n",
                          run->accounts.open.count - UNFINISHED_SHOWN);
            break;
        }
        buffer_puts(out, "  ");
        utf8_show(out, open->record.name);
        buffer_printf(out, " in process %" PRId64 " began at %s and %s\n",
                      or_zero(open->record.pid), label_duration(open->call.start_ns).s,
                      run->running                 ? "has not returned yet"
                      : or_zero(run->exit.dropped) ? "never returned, or its record was lost"
                                                   : "never returned");
    }
}

/* For the programs that were not covered, but get no warning. */
static void put_unseen(struct buffer *out, const struct analysis *run)
{
    const struct processes *processes = &run->processes;
    bool helpers = run->helpers.are_slight;
    const struct uncovered *uncovered = processes->uncovered + (helpers ? 0 : REASON_NO_LIBC);
    while (!uncovered->count)
        uncovered++;
    int64_t others = (helpers ? processes->uncovered_programs : uncovered->count) - 1;
    buffer_puts(out, helpers ? "   (could not see into " : "   (");
    utf8_show(out, text_of(uncovered->first.name));
    if (others)
        buffer_printf(out, " and %" PRId64 " more", others);
    if (helpers)
        buffer_puts(out, others ? ", short helpers)" : ", a short helper)");
    else
        buffer_puts(out, ": static with no libc found, as in Go; --pty if lines are late)");
}

static void heading(struct buffer *out, const struct analysis *run, const struct style *style,
                    bool any)
{
    static const char *const NO_CALLS[] = {
        [RUN_COVERED_FULL] = "0 calls of malloc_trim or CUDA pinning",
        [RUN_COVERED_PARTIAL] = "none in the processes observed, but others could not be seen",
        [RUN_COVERED_NONE] = "could not be seen",
    };
    bool only_helpers = run->helpers.are_slight && !analysis_has_finding(run, "not_covered");
    bool lost = run->coverage == RUN_COVERED_FULL && (or_zero(run->exit.dropped) || !run->complete);
    if (any) {
        put_heading(out, style,
                    run->coverage == RUN_COVERED_FULL || only_helpers
                        ? "calls"
                        : "calls (not all could be seen)",
                    ROW_NAME_WIDTH);
        buffer_printf(out, "%7s %10s %10s %7s %11s", "count", "total", "max", "of run", "bytes");
    } else {
        put_label(out, style, "calls");
        buffer_puts(out, run->accounts.open.count ? "none returned"
                         : lost                   ? "none recorded"
                         : only_helpers           ? "none seen"
                                                  : NO_CALLS[run->coverage]);
    }
    if (run->minor_findings.size)
        put_unseen(out, run);
    buffer_putc(out, '\n');
}

void calls_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct accounts *accounts = &run->accounts;
    bool any = false;
    map_each (const struct op_account, account, &accounts->ops)
        any |= account->totals.count && !account->is_function;
    heading(out, run, style, any);
    int sites_shown = 0;
    map_each (const struct op_account, account, &accounts->ops) {
        if (!account->totals.count || account->is_function)
            continue;
        call_row(out, run, account);
        bool is_slight = cause_is_counted(account->op.cause) &&
                         ratio(account->time.covered_ns, run->wall_ns) < SLIGHT_SHARE;
        if (account->op.cause != CAUSE_GPU_INIT && !is_slight)
            site_rows(out, run, &account->op, &sites_shown);
        waiting_row(out, account, run->processes.traced_programs);
        if (account->op.bytes == BYTES_RELEASED)
            trim_rows(out, run);
    }
    unfinished_calls(out, run);
    if (account_of(accounts, &OPS[OP_TRIM])->totals.bytes &&
        (or_zero(run->memory.highest.swap_bytes) >= MIB ||
         ratio(run->memory.highest.memory_pressure_ns, run->wall_ns) > TIGHT_MEMORY_SHARE))
        buffer_puts(out, "  memory was tight, so some of what trims seem to release may be the "
                         "kernel reclaiming pages\n");
}

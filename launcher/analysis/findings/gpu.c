/* The findings on pins, copies and device memory. No interval counts in two findings, and waits
 * for the GPU count in none. docs/gpu.md lists them for users. */
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/what_if.h"
#include "base/units.h"

#define LARGEST_SMALL_PAGE_BYTES (64 * KIB)
#define COLD_BYTES (32 * MIB)
#define COLD_SLACK_BYTES (COLD_BYTES / 50) /* the kernel's RSS counters lag by some pages */
#define REPEATED_TIMES 4
#define NOTICEABLE_NS (20 * MILLISECOND)

#define UNUSED_SHOWN 3
#define PAGEABLE_NS (100 * MILLISECOND)
#define PAGEABLE_SHARE 0.05  /* of the run */
#define CLEAR_GAIN_SHARE 0.5 /* of the copies' time */

/* Measured on an H200, and rounded in favour of leaving things as they are. */
#define PINNED_GIB_PER_SECOND 25
#define PINNED_COPY_NS (10 * MICROSECOND)
#define PIN_AND_UNPIN_GIB_NS (80 * MILLISECOND)

enum { CUDA_INVALID_VALUE = 1, CUDA_OUT_OF_MEMORY = 2, CUDA_ALREADY_PINNED = 712 };

static void pin_failed(struct findings *findings, const struct analysis *analysis)
{
    map_each (const struct op_account, account, &analysis->accounts.ops) {
        if (account->op.bytes != BYTES_PINNED || !account->totals.failed)
            continue;
        int64_t error = account->first_error;
        const char *advice =
            error == CUDA_OUT_OF_MEMORY
                ? "out of memory: pin less at once, and check the memory limit"
            : error == CUDA_ALREADY_PINNED ? "already pinned: check for overlapping ranges"
            : error == CUDA_INVALID_VALUE  ? "invalid value: check the address, size and flags"
                                           : "see CUDA's list of errors";
        findings_add(findings, "pin_failed",
                     "%" PRId64 " of %" PRId64 " %s calls failed, the first with error %" PRId64
                     " (%s). Copies from memory that is not pinned are slower.",
                     account->totals.failed, account->totals.count, account->op.name, error,
                     advice);
    }
}

static struct call_totals pinning_totals(const struct analysis *analysis)
{
    struct call_totals all = {0};
    map_each (const struct op_account, account, &analysis->accounts.ops)
        if (account->op.cause == CAUSE_PINNING)
            call_totals_join(&all, &account->totals);
    return all;
}

/* Processes can pin side by side, and then their work adds up to more than it took. */
static int64_t elapsed(const struct analysis *analysis, int64_t work_ns)
{
    int64_t all_work = pinning_totals(analysis).work_ns;
    int64_t covered = analysis->accounts.by_cause[CAUSE_PINNING].covered_ns;
    return all_work > covered ? round64((double)work_ns * ratio(covered, all_work)) : work_ns;
}

static bool is_noticeable(const struct analysis *analysis, int64_t ns)
{
    return ns >= NOTICEABLE_NS && ratio(ns, analysis->wall_ns) >= NOTICEABLE_SHARE;
}

static bool did_not_pay(const struct analysis *analysis, const struct payoff *unpaid)
{
    return is_noticeable(analysis, elapsed(analysis, unpaid->cost_ns - payoff_saved_ns(unpaid)));
}

/* Where a site's other pins did pay, its caller tells them apart. */
static void put_part(struct buffer *out, const struct analysis *analysis, const struct site *site)
{
    const struct stack_frame *frame = sites_choose(&analysis->sites, site->unpaid_stack);
    const struct stack_frame *caller = frame ? sites_find(&analysis->sites, frame->caller) : NULL;
    buffer_printf(out, " (of its %s", label_bytes(site->payoffs.all.bytes).s);
    if (caller && caller->owner == OWNER_USER) {
        buffer_puts(out, ", called from ");
        frame_put(out, caller, false);
    }
    buffer_putc(out, ')');
}

static void report_unused(struct findings *findings, const struct analysis *analysis,
                          const struct site *site)
{
    const struct payoff *payoff = &site->payoffs.unpaid;
    struct buffer text = {0};
    if (site->frame)
        frame_put(&text, site->frame, false);
    else
        buffer_puts(&text, "The job");
    buffer_printf(&text, " spent %s on pinning %s",
                  label_duration(elapsed(analysis, payoff->cost_ns)).s,
                  label_bytes(payoff->bytes).s);
    if (payoff->bytes < site->payoffs.all.bytes)
        put_part(&text, analysis, site);
    if (payoff->copied_bytes)
        buffer_printf(&text, ", which saved at most %s on %s of copies",
                      label_duration(elapsed(analysis, payoff_saved_ns(payoff))).s,
                      label_bytes(payoff->copied_bytes).s);
    else
        buffer_puts(&text, analysis->pins.has_newer_driver ? " with no copy seen"
                                                           : " that was not copied");
    findings_add(
        findings, "pin_unused",
        analysis->pins.has_newer_driver
            ? "%s. The pin may be needless, but this driver is newer than benchline, which "
              "may have missed copies. Time the job without it."
            : "%s. Unless a kernel, a NIC or a graph replay reads it directly, which "
              "benchline cannot see, drop the pin.",
        buffer_string(&text));
    buffer_free(&text);
}

/* Returns the sum over the sites that it has blamed. */
static struct payoff pin_unused(struct findings *findings, const struct analysis *analysis)
{
    struct payoff blamed = {0};
    int shown = 0;
    buffer_each (const struct site, site, &analysis->sites.sorted) {
        if (shown < UNUSED_SHOWN && did_not_pay(analysis, &site->payoffs.unpaid)) {
            report_unused(findings, analysis, site);
            payoff_join(&blamed, &site->payoffs.unpaid);
            shown++;
        }
    }
    if (!shown && did_not_pay(analysis, &analysis->pins.unnamed.unpaid)) {
        report_unused(findings, analysis,
                      &(struct site){.payoffs = analysis->pins.unnamed, .unpaid_stack = ABSENT});
        blamed = analysis->pins.unnamed.unpaid;
    }
    return blamed;
}

/* It gives a share and no time, since those seconds are the other threads' work. */
static void pin_serialised(struct findings *findings, const struct analysis *analysis)
{
    struct call_totals all = pinning_totals(analysis);
    if (is_noticeable(analysis, analysis->accounts.queued.covered_ns))
        findings_add(
            findings, "pin_serialised",
            "Pins spent %s of their time waiting behind other threads' pins, which the driver "
            "takes one at a time. Pin on one thread, and let the others work meanwhile.",
            label_percent(ratio(all.queued_ns, all.total_ns)).s);
}

static void pin_cold_pages(struct findings *findings, const struct analysis *analysis,
                           int64_t blamed_ns)
{
    const struct pins *pins = &analysis->pins;
    if (pins->cold_bytes < COLD_BYTES - COLD_SLACK_BYTES)
        return;
    /* Pins of touched pages in the same run show what these would have cost anyway. */
    double extra_share = 1;
    bool has_baseline = pins->warm_bytes >= COLD_BYTES;
    if (has_baseline)
        extra_share -=
            ratio(pins->warm_ns, pins->warm_bytes) * ratio(pins->cold_bytes, pins->cold_ns);
    int64_t extra = max64(round64(extra_share * (double)(pins->cold_ns - blamed_ns)), 0);
    struct buffer text = {0};
    buffer_printf(&text,
                  "%s was pinned before it had been touched, so the pin had to fault the pages in, "
                  "on one thread",
                  label_bytes(pins->cold_bytes).s);
    if (!blamed_ns || blamed_ns < pins->cold_ns)
        buffer_printf(&text, ". That took %s %s%s (an estimate)", has_baseline ? "about" : "up to",
                      label_duration(elapsed(analysis, extra)).s, blamed_ns ? " more" : "");
    buffer_puts(&text, ". Touch them in parallel first, or reuse a pinned pool.");
    bool small_pages = pins->cold_faults >= pins->cold_bytes / LARGEST_SMALL_PAGE_BYTES;
    if (small_pages && !analysis->allocator[0] && !analysis->run.what_if.size) {
        buffer_puts(&text, " If they are malloc's, huge pages may help too.");
        what_if_suggest(&text, analysis, WHAT_IF_HUGE_PAGES);
    }
    findings_add(findings, "pin_cold_pages", "%s", buffer_string(&text));
    buffer_free(&text);
}

static void pin_repeated(struct findings *findings, const struct analysis *analysis,
                         int64_t blamed_ns)
{
    const struct pins *pins = &analysis->pins;
    if (pins->most_times < REPEATED_TIMES ||
        ratio(elapsed(analysis, pins->repeat_ns), analysis->wall_ns) < NOTICEABLE_SHARE)
        return;
    struct buffer text = {0};
    buffer_printf(&text,
                  pins->most_times_allocated ? "A pinned %s was allocated and freed %" PRId64
                                               " times."
                                             : "The same %s was pinned %" PRId64 " times.",
                  label_bytes(pins->most_times_bytes).s, pins->most_times);
    if (blamed_ns < pins->repeat_ns)
        buffer_printf(&text, " In all, %" PRId64 " repeated pins and their unpins took %s%s.",
                      pins->repeats,
                      label_duration(elapsed(analysis, pins->repeat_ns - blamed_ns)).s,
                      blamed_ns ? " more" : "");
    findings_add(findings, "pin_repeated", "%s Pin once and keep the buffer.",
                 buffer_string(&text));
    buffer_free(&text);
}

static void put_costliest_site(struct buffer *out, const struct analysis *analysis,
                               const struct op *op)
{
    buffer_each (const struct site, site, &analysis->sites.sorted) {
        if (site->op == op) {
            buffer_puts(out, ", most of all in ");
            frame_put(out, site->frame, false);
            return;
        }
    }
}

/* No more memory than the job's peak can need pinning. */
static void copy_pageable(struct findings *findings, const struct analysis *analysis)
{
    const struct op_account *account = account_of(&analysis->accounts, &OPS[OP_COPY_PAGEABLE]);
    const struct call_totals *totals = &account->totals;
    int64_t to_pin = analysis->peak_rss_bytes == ABSENT
                         ? totals->bytes
                         : min64(totals->bytes, analysis->peak_rss_bytes);
    double if_pinned = ratio(totals->bytes, PINNED_GIB_PER_SECOND * GIB) * SECOND +
                       (double)totals->count * PINNED_COPY_NS +
                       ratio(to_pin, GIB) * PIN_AND_UNPIN_GIB_NS;
    int64_t took = account_elapsed(account, totals->work_ns);
    int64_t gain = round64((double)took - if_pinned);
    if (gain < PAGEABLE_NS || ratio(gain, analysis->wall_ns) < PAGEABLE_SHARE ||
        ratio(gain, took) < CLEAR_GAIN_SHARE || analysis_note(analysis, NOTE_COPIES_HOLD_WAITS))
        return;
    if (!analysis->run.separates_waits) {
        findings_note(findings, NOTE_COPIES_HOLD_WAITS,
                      "In this older timeline, the time of copies includes their waits for "
                      "kernels, so what pinning would save is not known.");
        return;
    }
    struct buffer site = {0};
    put_costliest_site(&site, analysis, &account->op);
    findings_add(findings, "copy_pageable",
                 "Copying %s to or from pageable memory took %s%s. Pin that memory, to save about "
                 "%s (an estimate: it assumes %d GiB/s, and that each buffer is pinned once).",
                 label_bytes(totals->bytes).s, label_duration(took).s, buffer_string(&site),
                 label_duration(gain).s, PINNED_GIB_PER_SECOND);
    buffer_free(&site);
}

/* Frameworks try again after they have emptied their caches, so a failure alone means nothing. */
static void gpu_alloc_failed(struct findings *findings, const struct analysis *analysis)
{
    const struct failed_allocation *last = &analysis->failed_allocation;
    if (!last->count || !(or_zero(analysis->exit.code) || analysis->exit.signal != ABSENT))
        return;
    const struct stack_frame *frame = sites_choose(&analysis->sites, last->stack);
    struct buffer text = {0};
    if (frame)
        frame_put(&text, frame, false);
    else
        buffer_puts(&text, "The job");
    buffer_printf(&text, " could not get %s of device memory, %s before the job failed.",
                  label_bytes(last->bytes).s, label_duration(analysis->wall_ns - last->t_ns).s);
    if (analysis->memory.highest.gpu_memory_bytes == ABSENT)
        buffer_puts(&text, " --gpu shows whether this job or another had filled the device.");
    findings_add(findings, "gpu_alloc_failed", "%s", buffer_string(&text));
    buffer_free(&text);
}

void findings_on_gpu(struct findings *findings, const struct analysis *analysis)
{
    gpu_alloc_failed(findings, analysis);
    pin_failed(findings, analysis);
    struct payoff blamed = pin_unused(findings, analysis);
    pin_cold_pages(findings, analysis, blamed.cold_ns);
    pin_repeated(findings, analysis, blamed.repeat_ns);
    pin_serialised(findings, analysis);
    copy_pageable(findings, analysis);
}

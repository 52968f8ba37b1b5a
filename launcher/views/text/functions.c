/* A row for each name, with what it matched, and under it what its figures leave out. */
#include "views/text/functions.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/utf8.h"

#define MATCHES_SHOWN 3
#define MATCH_WIDTH 60
#define MODULE_WIDTH 30
#define HOOK_NOTICEABLE_SHARE 0.1

static void put_matches(struct buffer *out, const struct timed_function *function)
{
    size_t shown = 0;
    size_t width = 0;
    buffer_puts(out, "    ");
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
    buffer_puts(out, function->several_modules ? " and elsewhere\n" : "\n");
}

static void put_caveats(struct buffer *out, const struct timed_function *function,
                        const struct call_totals *totals)
{
    if (!totals->count)
        buffer_puts(out, "    Calls that the compiler inlined would not show.\n");
    if (function->untimed > 0)
        buffer_printf(out,
                      "    The time of %" PRId64
                      " %s is missing: no return was seen, or a JIT was the caller.\n",
                      function->untimed, plural(function->untimed, "call", "calls"));
    int64_t cost = round64((double)totals->count * (double)function->hook_ns);
    if (ratio(cost, totals->total_ns) >= HOOK_NOTICEABLE_SHARE)
        buffer_printf(out,
                      "    Timing adds about %s to each call, %s in all, and part of that is in "
                      "the total.\n",
                      label_duration(function->hook_ns).s, label_duration(cost).s);
}

static void put_row(struct buffer *out, const struct analysis *run,
                    const struct timed_function *function)
{
    const struct op_account *account = functions_account(function, &run->accounts);
    put_row_name(out, map_key(function));
    if (!account) {
        buffer_puts(out, " could not be seen\n");
        return;
    }
    const struct call_totals *totals = &account->totals;
    buffer_printf(out, "%7" PRId64, totals->count);
    if (totals->total_ns)
        buffer_printf(out, " %10s %10s %7s", label_duration(totals->total_ns).s,
                      label_duration(totals->max_ns).s,
                      label_percent(ratio(account->time.covered_ns, run->wall_ns)).s);
    int64_t change = or_zero(function->rss_change_bytes);
    if (max64(change, -change) >= MIB)
        buffer_printf(out, "  RSS %s by %s during slow calls", change < 0 ? "fell" : "rose",
                      label_bytes(max64(change, -change)).s);
    buffer_putc(out, '\n');
    if (function->symbols.count)
        put_matches(out, function);
    put_caveats(out, function, totals);
}

void functions_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (!run->functions.names.count)
        return;
    put_heading(out, style, "functions", ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s %7s\n", "count", "total", "max", "of run");
    map_each (const struct timed_function, function, &run->functions.names)
        put_row(out, run, function);
}

/* A name that could not be seen has its symbols, if any, and no figures. */
#include "views/export/json_functions.h"

#include "base/json_write.h"

static void put_figures(struct buffer *out, const struct timed_function *function,
                        const struct op_account *account)
{
    json_int(out, "count", account->totals.count);
    json_int(out, "total_ns", account->totals.total_ns);
    json_int(out, "max_ns", account->totals.max_ns);
    json_int(out, "wall_ns", account->time.covered_ns);
    json_int(out, "untimed", function->untimed);
    json_int(out, "rss_change_bytes", function->rss_change_bytes);
}

void json_functions_put(struct buffer *out, const struct analysis *run)
{
    if (!run->functions.names.count)
        return;
    json_open(out, "functions", '{');
    map_each (const struct timed_function, function, &run->functions.names) {
        const struct op_account *account = functions_account(function, &run->accounts);
        json_text_key(out, map_key(function));
        buffer_putc(out, '{');
        if (account)
            put_figures(out, function, account);
        json_open(out, "symbols", '[');
        map_each (const void, symbol, &function->symbols)
            json_text(out, NULL, map_key(symbol));
        buffer_puts(out, "]}");
    }
    buffer_putc(out, '}');
}

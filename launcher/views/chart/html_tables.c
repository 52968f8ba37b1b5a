/* The page's tables. They are plain markup, and so need no script. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/html.h"

#define ROWS_MAX 50 /* of one table, shared among the runs */
#define COLUMNS_MAX 10
#define CELL_WIDTH 160
#define FRAMES_MAX 48
#define REMARKS_MAX ((size_t)128 * 1024)

/* The rows of one table, while one run adds its own. */
struct rows {
    struct buffer markup;
    const struct shown_run *shown;
    const struct analysis *run;
    size_t room;
    size_t left_out;
    struct buffer remark; /* under the table */
};

static void put_shown(struct buffer *out, struct text text)
{
    struct buffer shown = {0};
    utf8_show_short(&shown, text, CELL_WIDTH);
    put_markup(out, buffer_text(&shown));
    buffer_free(&shown);
}

static void name_cell(struct rows *rows, struct text name)
{
    buffer_puts(&rows->markup, "<td class=\"name\">");
    put_shown(&rows->markup, name);
}

/* False if there is no room for it. */
static bool begin_row(struct rows *rows)
{
    if (!rows->room) {
        rows->left_out++;
        return false;
    }
    rows->room--;
    buffer_puts(&rows->markup, "\n<tr>");
    if (rows->shown->label[0])
        buffer_printf(&rows->markup, "<td class=\"run\" style=\"color: var(--%s)\">%s",
                      PALETTE[rows->shown->colour].name, rows->shown->label);
    return true;
}

static void cell(struct rows *rows, struct label label)
{
    buffer_puts(&rows->markup, "<td>");
    put_shown(&rows->markup, text_of(label.s));
}

static void count_cell(struct rows *rows, int64_t count)
{
    buffer_printf(&rows->markup, "<td>%" PRId64, count);
}

static void share_cell(struct rows *rows, int64_t part, int64_t whole)
{
    double share = ratio(part, whole);
    buffer_printf(&rows->markup, "<td class=\"share\" style=\"--share: %.1f%%\">",
                  share < 1 ? 100 * share : 100);
    put_shown(&rows->markup, text_of(label_percent(share).s));
}

/* Count, total and longest. Overlapping calls count once, except for the functions of --time. */
static void time_cells(struct rows *rows, const struct op_account *account,
                       const struct call_totals *totals)
{
    count_cell(rows, totals->count);
    int64_t total_ns = totals->total_ns;
    cell(rows,
         label_duration(account->is_function ? total_ns : account_elapsed(account, total_ns)));
    cell(rows, label_duration(totals->max_ns));
}

static void bytes_cell(struct rows *rows, const struct call_totals *totals)
{
    cell(rows, label_bytes(totals->sized ? totals->bytes : ABSENT));
}

static void rate_cell(struct rows *rows, int64_t bytes, int64_t ns)
{
    cell(rows, label_bytes(ns > 0 ? round64(ratio(bytes, ns) * SECOND) : ABSENT));
    buffer_puts(&rows->markup, ns > 0 ? "/s" : "");
}

static void remark(struct rows *rows, const char *words)
{
    if (!strstr(buffer_string(&rows->remark), words))
        buffer_printf(&rows->remark, "%s ", words);
}

static void call_rows(struct rows *rows)
{
    map_each (const struct op_account, account, &rows->run->accounts.ops) {
        const struct call_totals *totals = &account->totals;
        if (!totals->count || account->is_function || account->op.bytes == BYTES_COPIED ||
            !begin_row(rows))
            continue;
        name_cell(rows, text_of(account->op.name));
        name_cell(rows, text_of(account->function));
        buffer_puts(&rows->markup, account->several_functions ? ", …" : "");
        time_cells(rows, account, totals);
        share_cell(rows, account->time.covered_ns, rows->run->wall_ns);
        bytes_cell(rows, totals);
        if (totals->failed)
            remark(rows, "Some calls failed: they are red on the chart.");
        if (totals->sized && totals->sized < totals->count - totals->failed)
            remark(rows, "Bytes were measured on only some of the calls.");
    }
    if (rows->run->coverage != RUN_COVERED_FULL)
        remark(rows, "Not all calls could be seen.");
}

static void put_frame(struct buffer *out, const struct stack_frame *frame, bool whole_paths)
{
    struct buffer words = {0};
    frame_put(&words, frame, whole_paths);
    put_shown(out, buffer_text(&words));
    buffer_free(&words);
}

static void stack_cell(struct rows *rows, const struct site *site)
{
    struct buffer *out = &rows->markup;
    buffer_puts(out, "<td class=\"name\"><details><summary>");
    put_frame(out, site->frame, false);
    buffer_puts(out, "</summary><pre>");
    int depth;
    stack_each (frame, depth, &rows->run->sites, site->stack) {
        if (depth == FRAMES_MAX) {
            buffer_puts(out, "…");
            break;
        }
        put_frame(out, frame, true);
        buffer_putc(out, '\n');
    }
    buffer_puts(out, "</pre></details>");
}

static void copied_cell(struct rows *rows, const struct payoff *payoff)
{
    if (!payoff->bytes)
        cell(rows, label_bytes(ABSENT));
    else if (!payoff->copied_bytes)
        buffer_puts(&rows->markup, "<td>no copy seen");
    else
        buffer_printf(&rows->markup, "<td>%s (%.1f ×)", label_bytes(payoff->copied_bytes).s,
                      ratio(payoff->copied_bytes, payoff->bytes));
}

static void site_rows(struct rows *rows)
{
    buffer_each (const struct site, site, &rows->run->sites.sorted) {
        if (!begin_row(rows))
            continue;
        const struct op_account *account = account_of(&rows->run->accounts, site->op);
        stack_cell(rows, site);
        name_cell(rows, text_of(site->op->name));
        time_cells(rows, account, &site->totals);
        share_cell(rows, account_elapsed(account, site->totals.total_ns), rows->run->wall_ns);
        bytes_cell(rows, &site->totals);
        copied_cell(rows, &site->payoffs.all);
        remark(rows, "Open a site for its stack.");
        if (cause_is_counted(site->op->cause))
            remark(rows, "Of copies and waits, only the large or slow have a site.");
    }
}

static void copy_rows(struct rows *rows)
{
    const struct analysis *run = rows->run;
    for (enum op_id op = OP_COPY_PINNED; op <= OP_COPY_PAGEABLE; op++) {
        const struct op_account *account = account_of(&run->accounts, &OPS[op]);
        if (!account->totals.count || !begin_row(rows))
            continue;
        name_cell(rows, text_of(op == OP_COPY_PINNED ? "pinned" : "pageable"));
        time_cells(rows, account, &account->totals);
        share_cell(rows, account->time.covered_ns, run->wall_ns);
        bytes_cell(rows, &account->totals);
        /* A copy from pinned memory may go on after its call has returned. */
        rate_cell(rows, account->totals.bytes, op == OP_COPY_PINNED ? 0 : account->totals.work_ns);
        remark(rows, "Times are those for which the calling thread was held.");
    }
    if (run->pins.any_graphs)
        remark(rows, "Graphs replay copies unseen.");
}

static void heap_row(struct rows *rows, const char *name, const struct trend *trend, int64_t peak)
{
    if (!trend->used || !begin_row(rows))
        return;
    name_cell(rows, text_of(name));
    cell(rows, label_bytes(peak));
    cell(rows, label_bytes(trend->last));
}

static void heap_rows(struct rows *rows)
{
    const struct heap *heap = &rows->run->heap;
    heap_row(rows, "in use", &heap->in_use, heap->peak_in_use_bytes);
    if (heap->held.used)
        heap_row(rows, "freed but held", &heap->held, trend_between(&heap->held, 0, 1).high);
}

static void matches_cell(struct rows *rows, const struct timed_function *function)
{
    const void *first = map_first(&function->functions);
    name_cell(rows, first ? map_key(first) : text_of(""));
    if (function->functions.count > 1)
        buffer_printf(&rows->markup, " and %zu more", function->functions.count - 1);
    buffer_puts(&rows->markup, function->module ? " in " : "");
    put_shown(&rows->markup, text_of(function->module));
    buffer_puts(&rows->markup, function->several_modules ? " and elsewhere" : "");
}

static void function_rows(struct rows *rows)
{
    map_each (const struct timed_function, function, &rows->run->functions.names) {
        const struct op_account *account = functions_account(function, &rows->run->accounts);
        if (!begin_row(rows))
            continue;
        name_cell(rows, map_key(function));
        if (!account) {
            buffer_puts(&rows->markup, "<td class=\"name\" colspan=\"6\">could not be seen");
            continue;
        }
        matches_cell(rows, function);
        time_cells(rows, account, &account->totals);
        share_cell(rows, account->time.covered_ns, rows->run->wall_ns);
        int64_t change = function->rss_change_bytes;
        buffer_printf(&rows->markup, "<td>%s%s", change > 0 ? "+" : "", label_bytes(change).s);
        if (function->untimed > 0)
            remark(rows, "The time of calls whose return was not seen is missing.");
    }
}

static void holder_rows(struct rows *rows)
{
    const struct processes *processes = &rows->run->processes;
    for (size_t i = 0; processes->count > 1 && i < processes->at_peak_count; i++) {
        const struct holder *holder = &processes->at_peak[i];
        if (!begin_row(rows))
            continue;
        name_cell(rows, text_of(holder->process.label));
        count_cell(rows, holder->process.pid);
        cell(rows, label_bytes(holder->rss_bytes));
        share_cell(rows, holder->rss_bytes, rows->run->peak_rss_bytes);
        cell(rows, label_duration(holder->process.cpu_ns));
        if (i)
            remark(rows, "Pages that processes share count in each.");
    }
}

static int by_wall_time(const void *first, const void *second)
{
    const struct phase *a = *(const struct phase *const *)first;
    const struct phase *b = *(const struct phase *const *)second;
    return ORDER_OF(b->wall_ns, a->wall_ns);
}

/* In the order in which they began; if there are too many, the longest first. */
static void phase_rows(struct rows *rows)
{
    const struct map *phases = &rows->run->phases.by_name;
    void **longest = phases->count > rows->room ? map_sorted(phases, by_wall_time) : NULL;
    size_t index = 0;
    map_each (const struct phase, next, phases) {
        const struct phase *phase = longest ? longest[index++] : next;
        if (!begin_row(rows))
            continue;
        name_cell(rows, map_key(phase));
        count_cell(rows, phase->count);
        cell(rows, label_duration(phase->wall_ns));
        share_cell(rows, phase->wall_ns, rows->run->wall_ns);
        cell(rows, label_duration(phase->cpu_ns));
        cell(rows, label_bytes(phase->rss_start_bytes));
        cell(rows, label_bytes(phase->peak_rss_bytes));
        cell(rows, label_bytes(phase->rss_end_bytes));
    }
    free(longest);
}

#define TIME_HEADINGS "count", "total", "longest", "of run"

// clang-format off
static const struct table {
    const char *id;
    const char *title;
    void (*add_rows)(struct rows *rows);
    size_t names; /* how many columns, at the start, hold no figures */
    const char *headings[COLUMNS_MAX];
} TABLES[] = {
    {"functions", "Timed functions", function_rows, 2,
     {"name", "matched", TIME_HEADINGS, "RSS in slow calls"}},
    {"holders", "Processes at the peak", holder_rows, 1,
     {"process", "pid", "RSS", "share", "CPU in all"}},
    {"calls", "Calls", call_rows, 2, {"op", "function", TIME_HEADINGS, "bytes"}},
    {"sites", "Call sites", site_rows, 2, {"site", "op", TIME_HEADINGS, "bytes", "copied"}},
    {"copies", "Copies between host and device", copy_rows, 1,
     {"host memory", TIME_HEADINGS, "bytes", "rate"}},
    {"heap", "Heap", heap_rows, 1, {"glibc's heap", "peak", "last"}},
    {"phases", "Phases", phase_rows, 1,
     {"phase", "count", "wall", "of run", "CPU", "RSS at start", "peak", "at end"}},
};
// clang-format on

static void put_table(struct buffer *out, const struct table *table, const struct rows *rows,
                      const struct scene *scene)
{
    buffer_printf(out, "<section id=\"%s\">\n<h2>%s</h2>\n<div class=\"table\" tabindex=\"0\">",
                  table->id, table->title);
    buffer_printf(out, "<table>\n<tr>%s", scene->count > 1 ? "<th class=\"name\">run" : "");
    for (size_t i = 0; table->headings[i]; i++)
        buffer_printf(out, "<th%s>%s", i < table->names ? " class=\"name\"" : "",
                      table->headings[i]);
    buffer_put(out, buffer_text(&rows->markup));
    buffer_puts(out, "\n</table></div>\n<p class=\"dim\">");
    buffer_put(out, buffer_text(&rows->remark));
    if (rows->left_out)
        buffer_printf(out, "%zu more rows are in --export-json.", rows->left_out);
    buffer_puts(out, "</p>\n</section>\n");
}

void html_put_tables(struct buffer *out, const struct scene *scene)
{
    size_t runs = scene->crowd ? SCENE_DETAILED_MAX : scene->count;
    buffer_puts(out, "<div id=\"tables\">\n");
    for (const struct table *table = TABLES; table < TABLES + COUNT_OF(TABLES); table++) {
        struct rows rows = {0};
        scene_each (shown, scene) {
            if (shown->faint)
                continue;
            rows.shown = shown;
            rows.run = shown->run;
            rows.room = ROWS_MAX / runs;
            table->add_rows(&rows);
        }
        if (scene->crowd)
            remark(&rows, "Only the runs that stand out are listed.");
        if (rows.markup.size)
            put_table(out, table, &rows, scene);
        buffer_free(&rows.markup);
        buffer_free(&rows.remark);
    }
    buffer_puts(out, "</div>\n");
}

static void put_sheet_row(struct buffer *out, const struct sheet *sheet, size_t row)
{
    buffer_puts(out, "\n<tr>");
    for (size_t column = 0; column < sheet->columns; column++) {
        if (!sheet_has_cells(sheet, column))
            continue;
        const char *kind = !column ? "name" : sheet_continues(sheet, column) ? "more" : "";
        buffer_printf(out, "<%s class=\"%s\">", row ? "td" : "th", kind);
        put_markup(out, text_of(sheet_cell(sheet, row, column)));
    }
}

void html_put_sheet(struct buffer *out, struct sheet sheet)
{
    buffer_puts(out, "<section id=\"sheet\">\n<h2>Summary</h2>\n"
                     "<div class=\"table\" tabindex=\"0\"><table>");
    for (size_t row = 0; row < sheet_rows(&sheet); row++)
        put_sheet_row(out, &sheet, row);
    buffer_puts(out, "\n</table></div>\n<p id=\"remarks\">");
    put_markup(out, utf8_cut(buffer_text(&sheet.remarks), REMARKS_MAX));
    buffer_puts(out, "</p>\n</section>\n");
    sheet_free(&sheet);
}

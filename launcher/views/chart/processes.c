/* Keeps a curve for each of the largest processes, and a bar for each time that one was the largest
 * of all. A process that runs another program gets a new curve. */
#include "base/utf8.h"
#include "views/chart/data.h"

#define CURVES_MAX 24
#define PROCESSES_OF_PEAK 3 /* are drawn even if others were larger at other times */

int process_curves_by_interest(const void *first, const void *second)
{
    const struct process_curve *a = *(const struct process_curve *const *)first;
    const struct process_curve *b = *(const struct process_curve *const *)second;
    if (!a->place_at_peak != !b->place_at_peak)
        return a->place_at_peak ? -1 : 1;
    int larger = ORDER_OF(b->series.peak, a->series.peak);
    return larger ? larger : ORDER_OF(a->pid, b->pid);
}

static struct process_curve *find_curve(const struct process_curves *processes, int64_t pid)
{
    buffer_each (struct process_curve, curve, &processes->curves)
        if (curve->pid == pid && !curve->replaced)
            return curve;
    return NULL;
}

/* The process's position in the list, from 1; or 0 if it is not there. */
static size_t place_in(struct share_list shares, const struct process_curve *curve)
{
    for (size_t i = 0; !curve->replaced && i < shares.count; i++)
        if (shares.items[i].pid == curve->pid)
            return i + 1;
    return 0;
}

/* When there is no room, this replaces the least interesting curve that is not in the sample. */
static struct process_curve *begin_curve(struct process_curves *processes, struct share_list shares,
                                         int64_t pid)
{
    struct process_curve fresh = {.series.is_coarse = true, .pid = pid};
    size_t count = BUFFER_COUNT(&processes->curves, struct process_curve);
    if (count < CURVES_MAX) {
        buffer_append(&processes->curves, &fresh, sizeof fresh);
        return &BUFFER_ITEMS(&processes->curves, struct process_curve)[count];
    }
    struct process_curve *least = NULL;
    buffer_each (struct process_curve, curve, &processes->curves)
        if (!place_in(shares, curve) && (!least || process_curves_by_interest(&curve, &least) > 0))
            least = curve;
    if (least) {
        buffer_free(&least->series.points);
        *least = fresh;
    }
    return least;
}

/* A label may be recorded only after the first sample that its process is in. */
static void read_label(struct process_curves *processes, const struct analysis *run, int64_t pid)
{
    const struct process_figures *known = map_find(&run->processes.live, KEY_OF(pid));
    struct process_curve *curve = find_curve(processes, pid);
    if (curve && known)
        utf8_copy(curve->label, sizeof curve->label, text_of(known->label));
    if (curve && processes->leader.tid == pid)
        utf8_copy(processes->leader.name, sizeof processes->leader.name, text_of(curve->label));
}

static void end_leader(struct chart *chart)
{
    if (chart->processes.leader.bytes)
        chart_add_leader(chart, &chart->processes.leader);
    chart->processes.leader = (struct bar){0};
}

static void follow_leader(struct chart *chart, struct share largest, int64_t t_ns)
{
    struct bar *leader = &chart->processes.leader;
    if (!leader->bytes || leader->tid != largest.pid) {
        end_leader(chart);
        *leader = (struct bar){t_ns, t_ns, .tid = largest.pid};
    }
    leader->bytes = max64(leader->bytes, largest.bytes);
    chart_add_value(chart, &chart->series[SERIES_LARGEST], t_ns, largest.bytes / KIB);
}

static void add_shares(struct chart *chart, const struct analysis *run, struct share_list shares,
                       int64_t t_ns, bool is_peak)
{
    struct process_curves *processes = &chart->processes;
    processes->several |= shares.count > 1;
    follow_leader(chart, shares.items[0], t_ns);
    for (const struct share *share = shares.items; share < shares.items + shares.count; share++) {
        struct process_curve *curve = find_curve(processes, share->pid);
        curve = curve ? curve : begin_curve(processes, shares, share->pid);
        if (curve)
            chart_add_value(chart, &curve->series, t_ns, share->bytes / KIB);
        read_label(processes, run, share->pid);
    }
    buffer_each (struct process_curve, curve, &processes->curves) {
        size_t place = place_in(shares, curve);
        if (!place)
            chart_add_gap(chart, &curve->series, t_ns);
        if (is_peak)
            curve->place_at_peak = place <= PROCESSES_OF_PEAK ? place : 0;
    }
}

/* An exit does not end a curve, since the last sample of a process may be recorded after it. Nor
 * does the exec record of a program without the shim: that is written late, and names the program
 * that was running already. */
static void follow_process(struct chart *chart, const struct process_event *process)
{
    struct process_curve *curve = find_curve(&chart->processes, process->pid);
    if (!curve)
        return;
    bool is_exec = process->event == PROCESS_EXEC && process->coverage != COVERAGE_NONE;
    curve->replaced = is_exec || (process->event == PROCESS_START && curve->exited);
    curve->exited |= process->event == PROCESS_EXIT;
    if (curve->replaced && chart->processes.leader.tid == process->pid)
        end_leader(chart);
}

void chart_follow_processes(struct chart *chart, const struct analysis *run,
                            const struct event *event, int64_t t_ns)
{
    chart->processes.leader.end_ns = t_ns;
    if (event->type == EVENT_SAMPLE && event->sample.rss_by_pid.count) {
        struct share_list shares = event->sample.rss_by_pid;
        shares.count = min_size(shares.count, PROCESSES_FOLLOWED);
        add_shares(chart, run, shares, t_ns, run->memory.peak_t_ns == event->t_ns);
    } else if (event->type == EVENT_USAGE) {
        read_label(&chart->processes, run, event->usage.pid);
    } else if (event->type == EVENT_PROCESS) {
        follow_process(chart, &event->process);
        read_label(&chart->processes, run, event->process.pid);
    }
}

/* Keeps the function records by name. */
#include "analysis/calls/functions.h"

#include <stdlib.h>

#include "base/utf8.h"

#define NAMES_MAX 256
#define SYMBOLS_MAX 256
#define INTERVALS_MAX 4096
#define TEXT_MAX 1024

void functions_init(struct functions *functions, struct text_list names)
{
    for (size_t i = 0; i < names.count; i++) {
        struct timed_function *function =
            map_obtain(&functions->names, names.items[i], sizeof *function, NAMES_MAX);
        if (function)
            function->rss_change_bytes = ABSENT;
    }
}

static void add_match(struct timed_function *function, const struct function_event *record)
{
    map_obtain(&function->symbols, utf8_cut(record->symbol, TEXT_MAX), 0, SYMBOLS_MAX);
    map_obtain(&function->functions,
               utf8_cut(record->function.size ? record->function : record->symbol, TEXT_MAX), 0,
               SYMBOLS_MAX);
    char *path = text_copy(utf8_cut(record->module, TEXT_MAX));
    if (!function->module)
        function->module = text_copy(text_of(basename(path)));
    function->several_modules |= strcmp(function->module, basename(path)) != 0;
    function->hook_ns = max64(function->hook_ns, record->hook_ns);
    free(path);
}

void functions_accept(struct functions *functions, const struct function_event *record)
{
    struct timed_function *function = map_find(&functions->names, record->name);
    if (!function)
        return;
    if (record->symbol.size)
        add_match(function, record);
    if (record->problem.size) {
        free(function->problem);
        function->problem = text_copy(utf8_cut(record->problem, TEXT_MAX));
        function->problems++;
    }
    function->untimed = sum64(function->untimed, record->untimed);
}

/* RSS is the whole process's, so calls of one process that overlap are measured as one. */
static void add_rss_change(struct timed_function *function, struct rss_interval added)
{
    struct rss_interval *recent = BUFFER_ITEMS(&function->intervals, struct rss_interval);
    size_t count = BUFFER_COUNT(&function->intervals, struct rss_interval);
    for (size_t i = count; i-- && recent[i].end_ns > added.start_ns;) {
        if (recent[i].pid != added.pid)
            continue;
        function->rss_change_bytes =
            sum64(function->rss_change_bytes, difference64(recent[i].before, recent[i].after));
        if (recent[i].start_ns < added.start_ns) {
            added.start_ns = recent[i].start_ns;
            added.before = recent[i].before;
        }
        memmove(&recent[i], &recent[i + 1], (--count - i) * sizeof *recent);
    }
    function->intervals.size = count * sizeof *recent;
    if (count == INTERVALS_MAX)
        buffer_drop_front(&function->intervals, INTERVALS_MAX / 2 * sizeof *recent);
    buffer_append(&function->intervals, &added, sizeof added);
    function->rss_change_bytes =
        sum64(function->rss_change_bytes, difference64(added.after, added.before));
}

void functions_call(struct functions *functions, const struct call *call)
{
    const struct call_event *record = call->record;
    struct timed_function *function =
        text_is(record->op, FUNCTION_OP) ? map_find(&functions->names, record->name) : NULL;
    if (function && record->rss_before_bytes != ABSENT && record->rss_after_bytes != ABSENT)
        add_rss_change(function,
                       (struct rss_interval){record->pid, call->start_ns, call->end_ns,
                                             record->rss_before_bytes, record->rss_after_bytes});
}

void functions_process(struct functions *functions, const struct process_event *process)
{
    if (functions->names.count && !functions->unseen_program && process->name.size &&
        (process->coverage == COVERAGE_PTRACE || process->coverage == COVERAGE_NONE))
        functions->unseen_program = text_copy(utf8_cut(process->name, TEXT_MAX));
}

const struct op_account *functions_account(const struct timed_function *function,
                                           const struct accounts *accounts)
{
    static const struct op_account NO_CALLS;
    const struct op_account *account = accounts_function(accounts, map_key(function));
    return account ? account : function->symbols.count && !function->problems ? &NO_CALLS : NULL;
}

void functions_free(struct functions *functions)
{
    map_each (struct timed_function, function, &functions->names) {
        map_free(&function->symbols);
        map_free(&function->functions);
        buffer_free(&function->intervals);
        free(function->module);
        free(function->problem);
    }
    map_free(&functions->names);
    free(functions->unseen_program);
}

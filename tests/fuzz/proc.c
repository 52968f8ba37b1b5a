/* The parsers of /proc files, all on the same text. */
#include "base/proc.h"

#include "base/cgroup.h"
#include "tests/fuzz/fuzz.h"

static void check_amount(int64_t value)
{
    CHECK(value == ABSENT || value >= 0);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *text = text_copy((struct text){data, size});
    struct proc_stat stat;
    if (proc_parse_stat(text, &stat)) {
        CHECK(strlen(stat.name) < PROC_NAME_MAX && stat.ppid >= 0);
        check_amount(stat.cpu_ns);
        check_amount(stat.faults);
    }
    check_amount(proc_field(text, "VmRSS"));
    check_amount(proc_column(text, 2));
    check_amount(proc_parse_pressure(text));

    struct proc_mapping mapping;
    for (const char *cursor = text; proc_next_mapping(&cursor, &mapping);)
        CHECK(mapping.path.data >= text && mapping.path.data + mapping.path.size <= cursor);

    struct cgroup group;
    cgroup_locate(&group, "/dev/null", text, "memory"); /* under which no path exists */
    check_amount(cgroup_reached_limit(&group));
    free(text);
    return 0;
}

/* Builds the paths by hand, and parses the start of a stat file. */
#include "common/run_state.h"

#include "common/sys.h"

#define FIELDS_FROM_STATE_TO_FLAGS 6
#define PF_FORKNOEXEC 0x40

/* Like sprintf, with the pid for each %. */
static bool read_proc_file(const char *pattern, int32_t pid, char *text, size_t capacity)
{
    char path[64];
    char *end = path;
    for (; *pattern; pattern++) {
        if (*pattern != '%') {
            *end++ = *pattern;
            continue;
        }
        int32_t unit = 1;
        while (pid / unit >= 10)
            unit *= 10;
        for (; unit; unit /= 10)
            *end++ = (char)('0' + pid / unit % 10);
    }
    *end = '\0';
    return sys_read_file(path, text, capacity);
}

struct run_state run_state_of(int32_t pid)
{
    char line[128];
    const char *state = NULL; /* follows the name, which may itself hold a parenthesis */
    if (read_proc_file("/proc/%/stat", pid, line, sizeof line))
        for (const char *c = line; *c; c++)
            if (c[0] == ')' && c[1] == ' ')
                state = c + 2;
    if (!state)
        return (struct run_state){0};
    const char *flags = state;
    for (int spaces = 0; *flags && spaces < FIELDS_FROM_STATE_TO_FLAGS; flags++)
        spaces += *flags == ' ';
    return (struct run_state){*state, take_number(&flags) & PF_FORKNOEXEC};
}

bool run_state_children(int32_t pid, char *list, size_t capacity)
{
    return read_proc_file("/proc/%/task/%/children", pid, list, capacity);
}

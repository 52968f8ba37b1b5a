/* Labels and their parsing. The launcher never calls setlocale, so the decimal mark is a point. */
#include "base/units.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

PRINTF_LIKE(1)
static struct label label(const char *format, ...)
{
    struct label result;
    ARRAY_FORMAT(result.s, format);
    return result;
}

struct label label_bytes(int64_t bytes)
{
    static const char *const UNITS[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes == ABSENT)
        return label("-");
    if (bytes > -KIB && bytes < KIB)
        return label("%d B", (int)bytes);
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; magnitude(value) >= 1023.95; unit++)
        value /= 1024;
    return label("%.1f %s", value, UNITS[unit]);
}

struct label label_duration(int64_t ns)
{
    static const char *const UNITS[] = {"us", "ms", "s"};
    if (ns == ABSENT)
        return label("-");
    if (ns > -MICROSECOND && ns < MICROSECOND)
        return ns ? label("%d ns", (int)ns) : label("0 s");
    long long seconds = llabs(ns) / SECOND;
    const char *sign = ns < 0 ? "-" : "";
    if (seconds >= 3600)
        return label("%s%lld h %02lld min", sign, seconds / 3600, seconds / 60 % 60);
    if (seconds >= 1000)
        return label("%s%lld min %02lld s", sign, seconds / 60, seconds % 60);

    double value = (double)ns / 1000;
    size_t unit = 0;
    for (; unit < 2 && magnitude(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = magnitude(value) < 9.995 ? 2 : magnitude(value) < 99.95 || unit == 2 ? 1 : 0;
    return label("%.*f %s", decimals, value, UNITS[unit]);
}

struct label label_percent(double share)
{
    double percent = 100 * share;
    if (percent > 0 && percent < 0.05)
        return label("<0.1%%");
    return label("%.*f%%", magnitude(percent) < 9.95 && magnitude(percent) > 0, percent);
}

struct label label_number(double value)
{
    bool whole = magnitude(value) < 1e15 && magnitude(value - (double)round64(value)) <= 0;
    return whole ? label("%.0f", value) : label("%.6g", value);
}

struct label label_signal(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const NAMES[] = {
        NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),   NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),  NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(CHLD),  NAMED(CONT), NAMED(STKFLT),
        NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),  NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH), NAMED(IO),   NAMED(PWR),
        NAMED(SYS),
    };
    if (number > 0 && number < (int)COUNT_OF(NAMES) && NAMES[number])
        return label("SIG%s", NAMES[number]);
    return number >= SIGRTMIN ? label("SIGRTMIN+%d", number - SIGRTMIN) : label("SIG%d", number);
}

bool parse_duration(const char *string, int64_t *ns)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } UNITS[] = {
        {"", SECOND},       {"us", MICROSECOND},  {"ms", MILLISECOND},   {"s", SECOND},
        {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };
    char *end;
    double value = strtod(string, &end);
    if (end == string || end != string + strspn(string, "0123456789."))
        return false;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(end, UNITS[i].suffix) == 0) {
            *ns = round64(value * (double)UNITS[i].ns);
            return *ns > 0 && *ns < 3650 * (86400 * SECOND);
        }
    }
    return false;
}

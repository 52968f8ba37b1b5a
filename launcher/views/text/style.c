/* Phrases and lines that several views use. */
#include "views/text/style.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "analysis/findings/findings.h"
#include "base/units.h"
#include "base/utf8.h"

struct style style_for(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    struct winsize size = {0};
    bool is_terminal = fd >= 0 && !ioctl(fd, TIOCGWINSZ, &size);
    if (!is_terminal || (refusal && refusal[0]) || (terminal && !strcmp(terminal, "dumb")))
        return (struct style){"", "", "", "", .width = size.ws_col};
    return (struct style){"\x1b[1m", "\x1b[2m", "\x1b[33m", "\x1b[0m", .width = size.ws_col};
}

void put_command(struct buffer *out, const struct analysis *run, size_t width)
{
    struct buffer whole = {0};
    for (size_t i = 0; i < run->run.argv.count && whole.size < 4 * width; i++) {
        struct text argument = run->run.argv.items[i];
        const char *quote = !argument.size || memchr(argument.data, ' ', argument.size) ? "'" : "";
        buffer_printf(&whole, "%s%s", i ? " " : "", quote);
        buffer_put(&whole, argument);
        buffer_puts(&whole, quote);
    }
    utf8_show_short(out, buffer_text(&whole), width);
    buffer_free(&whole);
}

void put_outcome(struct buffer *out, const struct analysis *run)
{
    const struct exit_event *exit = &run->exit;
    if (run->goes_on) {
        buffer_puts(out, "ran on");
    } else if (run->running) {
        buffer_puts(out, "is still running");
    } else if (exit->timed_out) {
        buffer_puts(out, "timed out");
    } else if (!run->complete) {
        buffer_puts(out, "has an incomplete timeline, which ends");
    } else if (exit->signal != ABSENT) {
        buffer_puts(out, "was killed by ");
        if (exit->signal_name.size)
            utf8_show(out, exit->signal_name);
        else
            buffer_printf(out, "signal %" PRId64, exit->signal);
    } else if (exit->code != ABSENT) {
        buffer_printf(out, "exited %" PRId64, exit->code);
    } else {
        buffer_puts(out, "was watched, and recording ended");
    }
}

void put_outcome_and_time(struct buffer *out, const struct analysis *run)
{
    if (!run->from_ns && !run->goes_on) {
        put_outcome(out, run);
        buffer_printf(out, " after %s", label_duration(run->wall_ns).s);
        return;
    }
    buffer_printf(out, "from %s to %s (it ", label_duration(run->from_ns).s,
                  label_duration(sum64(run->from_ns, run->wall_ns)).s);
    put_outcome(out, run);
    buffer_puts(out, run->complete || run->goes_on || run->running ? ")" : " there)");
}

void put_peak_and_time(struct buffer *out, const struct analysis *run, int64_t offset_ns)
{
    buffer_printf(out, "%s%s", label_bytes(run->peak_rss_bytes).s,
                  run->peak.sampled ? "" : " between samples");
    if (run->peak.t_ns != ABSENT)
        buffer_printf(out, run->peak.sampled ? " at %s" : ", before %s",
                      label_duration(offset_ns + bounded_time(run->peak.t_ns)).s);
}

void put_warning(struct buffer *out, const struct style *style, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    buffer_printf(out, "%s!%s ", style->warning, style->plain);
    struct text command = finding_command(buffer_string(&text));
    struct text words = {text.data, text.size - command.size - (command.size > 0)};
    put_line_of(out, "", words);
    if (command.size)
        put_line_of(out, COMMAND_INDENT, command);
    buffer_free(&text);
}

struct text command_in_line(struct text line)
{
    size_t indent = strlen(COMMAND_INDENT);
    if (line.size <= indent || memcmp(line.data, COMMAND_INDENT, indent) != 0 ||
        line.data[indent] == ' ')
        return text_of("");
    return (struct text){line.data + indent, line.size - indent};
}

void put_line_of(struct buffer *out, const char *prefix, struct text text)
{
    buffer_puts(out, prefix);
    utf8_show(out, text);
    buffer_putc(out, '\n');
}

void put_label(struct buffer *out, const struct style *style, const char *label)
{
    buffer_printf(out, "%s%-*s%s", style->bold, (int)sizeof INDENT - 1, label, style->plain);
}

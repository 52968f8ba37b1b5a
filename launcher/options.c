/* The option table, which drives both parsing and --help. The completion reads --help, and tests
 * hold the man page and docs/usage.md to it. */
#include "options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/what_if.h"
#include "base/units.h"

#define SHORTEST_INTERVAL MILLISECOND
#define DEFAULT_KILL_AFTER (5 * SECOND)
#define DEFAULT_RUNS 5
#define RUNS_MAX 10000
#define HELP_COLUMN 33

enum {
    ONE_RUN = 1 << MODE_RUN,
    SERIES = 1 << MODE_SERIES,
    ATTACH = 1 << MODE_ATTACH,
    WHY = 1 << MODE_WHY,
    REPORT = 1 << MODE_REPORT,
    COMPARE = 1 << MODE_COMPARE,
    RUN = ONE_RUN | SERIES,
    RECORDING = RUN | ATTACH,
    TIMELINES = RECORDING | REPORT | COMPARE,
    ANY = TIMELINES | WHY,
};

enum value {
    FLAG,
    STRING,
    DURATION,
    INSTANT,
    CHOICE,
    COUNT,
    WORDS,
    VALUES,
    LIMIT,
    PATTERN,
    METRIC,
    LIST,
    MODE
};

struct option { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of --help
    char letter;
    const char *name;
    const char *argument; /* for a CHOICE, the choices in the order of their enum */
    enum value value;
    size_t target; /* an offset in struct options, or for a MODE the mode */
    int modes;
    const char *help;
};

#define AT(member) offsetof(struct options, member)
#define WHAT_IF_CHOICE(id, name, ...) "|" name
#define WHAT_IF_CHOICES (&WHAT_IF_TABLE(WHAT_IF_CHOICE)[1])
#define EXPORT_OPTION(id, name, help)                                                \
    {0,      "export-" name,           "FILE",                                       \
     STRING, AT(exports[EXPORT_##id]), EXPORT_##id == EXPORT_JSON ? ANY : TIMELINES, \
     help},

// clang-format off
static const struct option OPTIONS[] = {
    {'o', "output", "FILE", STRING, AT(output), RECORDING, "the timeline; %p pid, %h host, %r rank"},
    {'q', "quiet", NULL, FLAG, AT(quiet), ANY, "no summary"},
    {0, "live", NULL, FLAG, AT(live), ONE_RUN | ATTACH, "show the timeline in place of the output"},
    {0, "timeout", "DURATION", DURATION, AT(timeout_ns), RUN, "record a diagnosis, then SIGTERM to the tree"},
    {0, "kill-after", "DURATION", DURATION, AT(kill_after_ns), RUN, "then SIGKILL, this much later (default: 5s)"},
    {0, "wait-all", NULL, FLAG, AT(wait_all), RECORDING, "wait for every descendant"},
    {'p', "pid", "PID", MODE, MODE_ATTACH, ANY, "record a process that is already running"},
    {0, "for", "DURATION", DURATION, AT(for_ns), ATTACH, "with -p: stop watching after this long"},

    {0, "why", "PID", MODE, MODE_WHY, ANY, "what is it doing, and where is its output?"},
    {0, "expect", "TEXT", STRING, AT(expect), WHY, "with --why: which loaded file has this text?"},
    {0, "pause", NULL, FLAG, AT(pause), WHY, "with --why: stop running threads for a moment"},
    {'b', "buffer", "line|none|keep|all", CHOICE, AT(buffer), RUN, "stdout (default: line); all: inner pipes too"},
    {0, "pty", NULL, FLAG, AT(pty), RUN, "give the command a terminal for its output"},
    {0, "follow", "FILE", LIST, AT(followed), RECORDING, "record the lines that are added to this log"},
    {0, "no-capture", NULL, FLAG, AT(no_capture), RUN, "leave the output alone; record no lines"},

    {0, "profile", NULL, FLAG, AT(profile), RUN, "sample which functions use the CPU"},
    {0, "time", "FUNCTION", LIST, AT(functions), RUN, "time this function too; * matches any text"},
    {0, "heap", NULL, FLAG, AT(heap), RUN, "which code holds the memory at the peak"},
    {0, "pss", NULL, FLAG, AT(pss), RECORDING, "also PSS, which counts shared pages once"},
    {0, "gpu", NULL, FLAG, AT(gpu), RECORDING, "also NVIDIA memory and utilisation"},
    {'i', "interval", "DURATION", DURATION, AT(interval_ns), RECORDING, "sample at this rate, and keep every sample"},
    {0, "ptrace", "auto|always|never", CHOICE, AT(ptrace), RUN, "trace static programs (auto: the command only)"},

    {0, "phase", "REGEX", PATTERN, AT(phases), TIMELINES, "a matching line starts a phase"},
    {0, "phase-end", "REGEX", PATTERN, AT(phase_ends), TIMELINES, "a matching line names the phase that it ends"},
    {0, "metric", "NAME=REGEX", METRIC, AT(metrics), TIMELINES, "group 1 of a matching line is a value"},

    {0, "runs", "N", COUNT, AT(runs), SERIES, "run N times and summarise; -o is then a folder"},
    {0, "baseline", "CMD", WORDS, AT(baselines), SERIES, "alternate with this command, and compare"},
    {0, "each", "NAME=A,B,C", VALUES, AT(each), SERIES, "compare these values of $NAME and {NAME}"},
    {0, "what-if", WHAT_IF_CHOICES, CHOICE, AT(what_if), SERIES, "compare with and without this change"},
    {0, "warmup", "N", COUNT, AT(warmup), SERIES, "unrecorded runs of each side first"},
    {0, "prepare", "CMD", STRING, AT(prepare), SERIES, "a shell command before every run, not timed"},
    {0, "compare", NULL, MODE, MODE_COMPARE, ANY, "compare two timelines, or folders of repeats"},
    {0, "fail-over", "[NAME=]PERCENT", LIMIT, AT(limits), REPORT | COMPARE | SERIES, "exit 1 if time, memory or a result got worse"},

    {0, "report", NULL, MODE, MODE_REPORT, ANY, "summarise timelines (default: the latest here)"},
    {0, "timeline", NULL, FLAG, AT(timeline), REPORT, "with --report: list every line and call"},
    {0, "from", "DURATION", INSTANT, AT(from_ns), REPORT | COMPARE, "leave out what came before this time"},
    {0, "to", "DURATION", DURATION, AT(to_ns), REPORT | COMPARE, "leave out what came after it"},

    EXPORT_TABLE(EXPORT_OPTION)

    {'h', "help", NULL, MODE, MODE_HELP, ANY, "show this help"},
    {'V', "version", NULL, MODE, MODE_VERSION, ANY, "show the version"},
};
// clang-format on

/* The groups of --help. */
static const struct heading {
    const char *first_option;
    const char *text;
} HEADINGS[] = {
    {"output", "Record a run"},     {"why", "Find missing output"},
    {"profile", "Measure more"},    {"phase", "Read phases and numbers from the output"},
    {"runs", "Repeat and compare"}, {"report", "Read saved runs"},
    {"export-json", "Export"},      {"help", "About benchline"},
};

static const char *const MODE_NAMES[] = {"a command", "-p",        "--why",
                                         "--report",  "--compare", "a series of runs"};
CHECK_ROWS(MODE_NAMES, MODE_HELP);

static void put_option(struct buffer *out, const struct option *option)
{
    for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
        if (!strcmp(HEADINGS[i].first_option, option->name))
            buffer_printf(out, "\n%s:\n", HEADINGS[i].text);
    size_t start = out->size;
    if (option->letter)
        buffer_printf(out, "  -%c, ", option->letter);
    buffer_printf(out, "%s--%s%s%s", option->letter ? "" : "      ", option->name,
                  option->argument ? " " : "", option->argument ? option->argument : "");
    int gap = HELP_COLUMN - (int)(out->size - start);
    buffer_printf(out, "%s%*s%s\n", gap > 0 ? "" : "\n", gap > 0 ? gap : HELP_COLUMN, "",
                  option->help);
}

void options_help(struct buffer *out)
{
    buffer_puts(out,
                "Usage: benchline [OPTIONS] [--] COMMAND [ARG...]\n"
                "       benchline [OPTIONS] --baseline 'OLD COMMAND' COMMAND [ARG...]\n"
                "       benchline [OPTIONS] -p PID\n"
                "       benchline --why PID [--pause] [--expect TEXT]\n"
                "       benchline --report [FILE...] [--timeline]\n"
                "       benchline --compare BEFORE AFTER\n\n"
                "Runs a command and records its output, memory and CPU time on one timeline.\n"
                "Says where the time and the memory went, and why it hangs or prints nothing.\n");
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        put_option(out, &OPTIONS[i]);
    buffer_puts(
        out, "\nRepeatable: --time --follow --phase --phase-end --metric --baseline --fail-over\n"
             "A DURATION is 0.5, 500ms, 2s, 5m, 1h or 1d. The exit status is the command's,\n"
             "or 124 timed out, 125 benchline failed, 126 not executable, 127 not found.\n");
}

struct parser {
    struct options *options;
    char **next;
    bool given[COUNT_OF(OPTIONS)];
};

static bool refuse(const struct option *option, const char *value, const char *wanted)
{
    complain("bad value '%s' for --%s: %s", value, option->name, wanted);
    return false;
}

static bool set_mode(struct options *options, const struct option *option, const char *value)
{
    enum mode mode = (enum mode)option->target;
    if (options->mode != MODE_RUN && mode < MODE_HELP) {
        complain("%s cannot be used with %s", MODE_NAMES[mode], MODE_NAMES[options->mode]);
        return false;
    }
    options->mode = mode;
    if (!value)
        return true;
    char *end;
    long pid = strtol(value, &end, 10);
    options->pid = (pid_t)pid;
    return (!*end && pid > 0 && pid <= INT32_MAX) || refuse(option, value, "give a process id");
}

static bool set_choice(int *target, const struct option *option, const char *value)
{
    *target = 0;
    for (const char *choice = option->argument, *end;; choice = end + 1, ++*target) {
        end = strchrnul(choice, '|');
        if (text_is((struct text){choice, (size_t)(end - choice)}, value))
            return true;
        if (!*end)
            break;
    }
    complain("bad value '%s' for --%s: use one of %s", value, option->name, option->argument);
    return false;
}

static bool set_count(int *target, const struct option *option, const char *value, int least)
{
    long count = strtol(value, NULL, 10);
    *target = (int)count;
    if (value[0] && !value[strspn(value, "0123456789")] && count >= least && count <= RUNS_MAX)
        return true;
    complain("bad value '%s' for --%s: give a whole number from %d to %d", value, option->name,
             least, RUNS_MAX);
    return false;
}

static bool add_words(struct buffer *commands, const struct option *option, const char *value)
{
    struct words words = {0};
    bool closed = words_split(&words, value);
    buffer_append(commands, &words, sizeof words);
    if (!closed)
        return refuse(option, value, "a quote is not closed");
    if (words.shell_operator)
        complain("--%s starts no shell, so its '%c' is passed on as it is. Quote it, or use sh -c",
                 option->name, words.shell_operator);
    return words.items[0] || refuse(option, value, "it is empty");
}

static bool set_values(char **target, const struct option *option, char *value)
{
    if (*target)
        return refuse(option, value, "only one variable can be swept");
    *target = value;
    const char *end = value;
    while (isalpha((unsigned char)*end) || *end == '_' ||
           (end > value && isdigit((unsigned char)*end)))
        end++;
    return (end > value && *end == '=' && strchr(end, ',')) ||
           refuse(option, value, "give a variable and two values or more, such as level=1,3,9");
}

/* A row's name may itself have an equals sign, as Go's sub-benchmarks do. */
static bool add_limit(struct buffer *limits, const struct option *option, const char *value)
{
    const char *equals = strrchr(value, '=');
    struct limit limit = {.name = {value, equals ? (size_t)(equals - value) : 0},
                          .on_fall = equals && equals[1] == '-'};
    const char *number = (equals ? equals + 1 : value) + limit.on_fall;
    char *end;
    limit.percent = strtod(number, &end);
    buffer_append(limits, &limit, sizeof limit);
    return (equals != value && end > number && end == number + strspn(number, "0123456789.") &&
            (!*end || !strcmp(end, "%"))) ||
           refuse(option, value,
                  "give a percentage such as 5 or 2.5%, or a row's, such as load=5 or rate=-5");
}

static bool add_text(struct buffer *texts, const struct option *option, const char *value)
{
    struct text text = text_of(value);
    buffer_append(texts, &text, sizeof text);
    return value[0] || refuse(option, value, "it is empty");
}

static bool check_pattern(const struct option *option, const char *value, const char *pattern)
{
    struct patterns trial = {0};
    char problem[128];
    bool valid = patterns_add(&trial, text_of(pattern), problem, sizeof problem);
    patterns_free(&trial);
    return valid || refuse(option, value, problem);
}

static bool check_metric(const struct option *option, const char *value)
{
    const char *equals = strchr(value, '=');
    if (!equals || equals == value)
        return refuse(option, value,
                      "give a name and an expression, such as 'load=took ([0-9.]+ ?m?s)'");
    return check_pattern(option, value, equals + 1);
}

/* As in 0, 0.0 or 0ms: what follows the zeros must be a unit. */
static bool is_zero_time(const char *value)
{
    char one[16];
    int64_t unused;
    snprintf(one, sizeof one, "1%s", value + strspn(value, "0."));
    return value[0] == '0' && !strpbrk(one + 1, "0123456789") && parse_duration(one, &unused);
}

static bool set_value(struct options *options, const struct option *option, char *value)
{
    void *target = (char *)options + option->target;
    switch (option->value) {
    case STRING:
        *(char **)target = value;
        return value[0] || refuse(option, value, "it is empty");
    case INSTANT:
        *(int64_t *)target = 0;
        return is_zero_time(value) || parse_duration(value, target) ||
               refuse(option, value, "give a time in the run, such as 0, 500ms, 2s or 5m");
    case DURATION:
        return parse_duration(value, target) ||
               refuse(option, value,
                      "give a duration above zero, such as 0.5, 500ms, 2s, 5m, 1h or 1d");
    case CHOICE:
        return set_choice(target, option, value);
    case COUNT:
        return set_count(target, option, value, target == &options->runs);
    case WORDS:
        return add_words(target, option, value);
    case VALUES:
        return set_values(target, option, value);
    case LIMIT:
        return add_limit(target, option, value);
    case PATTERN:
        return add_text(target, option, value) && check_pattern(option, value, value);
    case METRIC:
        return add_text(target, option, value) && check_metric(option, value);
    case LIST:
        return add_text(target, option, value);
    default:
        return set_mode(options, option, value);
    }
}

/* `attached` is a value that came in the same word, or NULL. */
static bool apply(struct parser *parser, const struct option *option, char *attached)
{
    parser->given[option - OPTIONS] = true;
    if (option->argument) {
        char *value = attached ? attached : *parser->next;
        if (!value) {
            complain("--%s needs a value: %s", option->name, option->argument);
            return false;
        }
        parser->next += !attached;
        return set_value(parser->options, option, value);
    }
    if (attached) {
        complain("--%s takes no value", option->name);
        return false;
    }
    if (option->value == MODE)
        return set_mode(parser->options, option, NULL);
    *((bool *)parser->options + option->target) = true;
    return true;
}

static bool parse_long(struct parser *parser, char *word)
{
    char *end = strchrnul(word, '=');
    struct text name = {word + 2, (size_t)(end - word - 2)};
    const struct option *near = NULL;
    for (const struct option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (text_is(name, option->name))
            return apply(parser, option, *end ? end + 1 : NULL);
        if (!near && name.size && !strncmp(option->name, name.data, name.size))
            near = option;
    }
    if (near)
        complain("unknown option '--%.*s'; did you mean --%s?", TEXT_ARGS(name), near->name);
    else
        complain("unknown option '--%.*s'; see benchline --help", TEXT_ARGS(name));
    return false;
}

static bool parse_letters(struct parser *parser, char *word)
{
    for (char *letter = word + 1; *letter; letter++) {
        const struct option *option = OPTIONS;
        while (option < OPTIONS + COUNT_OF(OPTIONS) && option->letter != *letter)
            option++;
        if (option == OPTIONS + COUNT_OF(OPTIONS)) {
            complain("unknown option '-%c'%s%s; see benchline --help", *letter,
                     word[2] ? " in " : "", word[2] ? word : "");
            return false;
        }
        if (option->argument)
            return apply(parser, option, letter[1] ? letter + 1 : NULL);
        if (!apply(parser, option, NULL))
            return false;
    }
    return true;
}

static const char *find_conflict(const struct options *options)
{
    size_t operands = options->operand_count;
    if ((options->mode == MODE_RUN || options->mode == MODE_SERIES) && !operands)
        return "no command given; see benchline --help";
    if (options->mode == MODE_COMPARE && operands != 2)
        return "--compare needs two files or folders: BEFORE and AFTER";
    if ((options->mode == MODE_ATTACH || options->mode == MODE_WHY) && operands)
        return "-p and --why take one process id, and no command or file";
    if ((options->baselines.size > 0) + (options->each != NULL) +
            (options->what_if != UNKNOWN_CHOICE) >
        1)
        return "--baseline, --each and --what-if cannot be used together: each says what to "
               "compare";
    if (options->mode == MODE_SERIES && options->limits.size && options_count_sides(options) < 2)
        return "--fail-over needs two sides; add --baseline, --each or --what-if";
    bool reads_lines = options->phases.size || options->phase_ends.size || options->metrics.size;
    if (options->no_capture && (options->pty || options->live))
        return "--no-capture leaves the output alone, so it cannot be used with --pty or --live";
    if (reads_lines && (options->no_capture || options->mode == MODE_ATTACH) &&
        !options->followed.size)
        return "--phase, --phase-end and --metric need lines; with -p or --no-capture, add "
               "--follow";
    if (options->to_ns != ABSENT && options->to_ns <= options->from_ns)
        return "--to must be later than --from";
    if (options->interval_ns != ABSENT && options->interval_ns < SHORTEST_INTERVAL)
        return "--interval must be at least 1ms";
    if (options->output && !strcmp(options->output, "-"))
        return "the timeline cannot go to standard output; give --output a file";
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        if (options->mode == MODE_RUN && options->exports[kind] &&
            !strcmp(options->exports[kind], "-"))
            return "an export cannot go to '-' in a run, since stdout is the command's; give a "
                   "file";
    return NULL;
}

static bool check(const struct parser *parser)
{
    enum mode mode = parser->options->mode;
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (parser->given[i] && !(OPTIONS[i].modes & 1 << mode)) {
            bool needs_series = mode == MODE_RUN && OPTIONS[i].modes & SERIES;
            complain("--%s does not apply to %s; %s", OPTIONS[i].name,
                     needs_series ? "a single run" : MODE_NAMES[mode],
                     !needs_series               ? "see benchline --help"
                     : OPTIONS[i].value == LIMIT ? "add --baseline, --each or --what-if"
                                                 : "add --runs");
            return false;
        }
    }
    const char *conflict = find_conflict(parser->options);
    if (conflict)
        complain("%s", conflict);
    return !conflict;
}

size_t options_count_sides(const struct options *options)
{
    if (options->each)
        return 1 + (size_t)text_count(text_of(options->each), ',', ',');
    return 1 + BUFFER_COUNT(&options->baselines, struct words) +
           (options->what_if != UNKNOWN_CHOICE);
}

/* A write for each line would count in the times of a series. Phases need their lines on time. */
static int default_buffering(const struct options *options)
{
    bool has_phases = options->phases.size || options->phase_ends.size;
    return options->mode == MODE_SERIES && !has_phases ? BUFFER_KEEP : BUFFER_LINE;
}

bool options_parse(struct options *options, char **argv)
{
    size_t count = 0;
    while (argv[count])
        count++;
    *options = (struct options){.operands = allocate((count + 1) * sizeof *argv),
                                .interval_ns = ABSENT,
                                .timeout_ns = ABSENT,
                                .from_ns = ABSENT,
                                .to_ns = ABSENT,
                                .for_ns = ABSENT,
                                .kill_after_ns = DEFAULT_KILL_AFTER,
                                .what_if = UNKNOWN_CHOICE,
                                .buffer = UNKNOWN_CHOICE,
                                .runnable = ABSENT,
                                .online_cpus = ABSENT};
    struct parser parser = {.options = options, .next = argv + (count > 0)};
    for (bool ended = false; *parser.next && options->mode < MODE_HELP;) {
        char *word = *parser.next++;
        if (!ended && !strcmp(word, "--")) {
            ended = true;
        } else if (ended || word[0] != '-' || !word[1]) {
            options->operands[options->operand_count++] = word;
            /* What follows a command is the command's, even where none is wanted. */
            ended |= options->mode != MODE_REPORT && options->mode != MODE_COMPARE;
        } else if (!(word[1] == '-' ? parse_long(&parser, word) : parse_letters(&parser, word))) {
            return false;
        }
    }
    if (options->mode == MODE_RUN && (options->runs || options_count_sides(options) > 1)) {
        options->mode = MODE_SERIES;
        options->runs = options->runs ? options->runs : DEFAULT_RUNS;
    }
    if (options->buffer == UNKNOWN_CHOICE)
        options->buffer = default_buffering(options);
    return options->mode >= MODE_HELP || check(&parser);
}

void options_free(struct options *options)
{
    free(options->operands);
    buffer_each (struct words, words, &options->baselines)
        words_free(words);
    buffer_free(&options->baselines);
    buffer_free(&options->limits);
    buffer_free(&options->phases);
    buffer_free(&options->phase_ends);
    buffer_free(&options->metrics);
    buffer_free(&options->functions);
    buffer_free(&options->followed);
}

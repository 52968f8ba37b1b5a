/* Each file is read once, however many processes load it. */
#include "sources/timing/plans.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "sources/timing/patches.h"
#include "symbols/names.h"
#include "symbols/unwind.h"

#if defined(__x86_64__)
#define AVAILABLE true
#else
#define AVAILABLE false
#endif

#define FILES_MAX 20000
#define FAILURES_MAX 64
#define GENERATED_BYTES_LEAST (256 * KIB) /* of code in a row with no unwind table */
#define PROGRAMS_NAMED 3
#define NEAR_NAMES_WITHIN SECOND
#define CLOCK_READINGS 100
#define HOOK_CLOCK_READINGS 5 /* it makes two, and the rest costs about as much as three */

struct planned_file {
    char *path;
    bool is_program;
    bool is_stripped;
};

struct match {
    struct elf_symbol symbol;
    size_t name;
};

static size_t count_names(const struct plans *plans)
{
    return min_size(BUFFER_COUNT(&plans->names, struct timed_name), WIRE_FUNCTIONS_MAX);
}

static struct timed_name *name_at(const struct plans *plans, size_t index)
{
    return BUFFER_ITEMS(&plans->names, struct timed_name) + index;
}

void plans_announce(struct wire_page *page, size_t names)
{
    if (AVAILABLE && page->has_ring)
        page->function_names = (uint32_t)min_size(names, WIRE_FUNCTIONS_MAX);
}

void plans_init(struct plans *plans, struct emitter *emitter, struct workspace *workspace,
                struct text_list names)
{
    *plans = (struct plans){emitter, workspace, .size = 0};
    for (size_t i = 0; i < names.count; i++)
        buffer_append(&plans->names, &(struct timed_name){.wanted = match_prepare(names.items[i])},
                      sizeof(struct timed_name));
}

static struct event begin_record(struct plans *plans, struct timed_name *name)
{
    /* It takes the time of the record before, so as not to push later ones. */
    struct event event = event_blank(EVENT_FUNCTION, plans->emitter->last_t_ns);
    event.function.name = name->wanted.name;
    name->explained = true;
    return event;
}

PRINTF_LIKE(3)
static void emit_problem(struct plans *plans, struct timed_name *name, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    struct event event = begin_record(plans, name);
    event.function.problem = buffer_text(&text);
    emit_event(plans->emitter, &event);
    buffer_free(&text);
}

static int64_t estimate_hook_ns(void)
{
    int64_t least = INT64_MAX;
    for (int round = 0; round < 3; round++) {
        int64_t start = clock_now();
        for (int i = 1; i < CLOCK_READINGS; i++)
            clock_now();
        least = min64(least, clock_now() - start);
    }
    return max64(least * HOOK_CLOCK_READINGS / CLOCK_READINGS, 1);
}

static void emit_match(struct plans *plans, const struct match *match, const char *path,
                       const char *refusal)
{
    struct timed_name *name = name_at(plans, match->name);
    struct buffer readable = {0};
    names_readable(&readable, match->symbol.name);
    if (refusal) {
        emit_problem(plans, name, "%s in %s was left alone: it %s.", buffer_string(&readable),
                     basename(path), refusal);
    } else {
        plans->hook_ns = plans->hook_ns ? plans->hook_ns : estimate_hook_ns();
        struct event event = begin_record(plans, name);
        event.function.symbol = match->symbol.name;
        event.function.function = buffer_text(&readable);
        event.function.module = text_of(path);
        event.function.hook_ns = plans->hook_ns;
        emit_event(plans->emitter, &event);
    }
    buffer_free(&readable);
}

static int by_address(const void *left, const void *right)
{
    const struct match *a = left;
    const struct match *b = right;
    return a->symbol.address != b->symbol.address ? ORDER_OF(a->symbol.address, b->symbol.address)
                                                  : ORDER_OF(a->name, b->name);
}

/* Once for each address, as a function may have several symbols. */
static void add_match(struct buffer *matches, struct map *addresses, struct match match)
{
    if (!map_find(addresses, KEY_OF(match.symbol.address))) {
        map_add(addresses, KEY_OF(match.symbol.address), 0);
        buffer_append(matches, &match, sizeof match);
    }
}

/* An IFUNC stands for its variants. Where those are not known it stays, and is refused later. */
static void add_symbol(struct buffer *matches, struct map *addresses, const struct elf *elf,
                       struct match match)
{
    struct buffer variants = {0};
    if (match.symbol.is_chosen_at_load)
        patches_find_variants(elf, match.symbol.address, &variants);
    if (!variants.size)
        add_match(matches, addresses, match);
    buffer_each (const uint64_t, address, &variants) {
        match.symbol = (struct elf_symbol){match.symbol.name, *address, .is_function = true};
        add_match(matches, addresses, match);
    }
    buffer_free(&variants);
}

static void find_matches(struct plans *plans, size_t index, const struct elf *elf, const char *path,
                         struct buffer *matches)
{
    struct timed_name *name = name_at(plans, index);
    if (name->matches > MATCHES_MAX)
        return;
    size_t start = matches->size;
    struct map addresses = {0};
    struct elf_symbol symbol;
    for (struct elf_cursor cursor = {0};
         name->matches + addresses.count <= MATCHES_MAX && elf_next_symbol(elf, &cursor, &symbol);)
        if (symbol.is_function && match_symbol(&name->wanted, symbol.name))
            add_symbol(matches, &addresses, elf, (struct match){symbol, index});
    name->matches += addresses.count;
    if (name->matches > MATCHES_MAX) {
        matches->size = start;
        emit_problem(plans, name,
                     "it matches over %d functions, so none was timed from %s on. Narrow it.",
                     MATCHES_MAX, basename(path));
    }
    map_free(&addresses);
}

static void gather_candidates(const struct buffer *matches, struct buffer *candidates)
{
    struct candidate *last = NULL;
    buffer_each (const struct match, match, matches) {
        if (!last || last->symbol.address != match->symbol.address) {
            buffer_append(candidates, &(struct candidate){.symbol = match->symbol}, sizeof *last);
            last = (struct candidate *)(void *)(candidates->data + candidates->size) - 1;
        }
        last->patch.names |= 1ULL << match->name;
    }
}

static void add_patches(struct plans *plans, const struct elf *elf, const char *path,
                        struct buffer *patches)
{
    struct buffer matches = {0};
    struct buffer candidates = {0};
    for (size_t i = 0; i < count_names(plans); i++) {
        find_matches(plans, i, elf, path, &matches);
        plans->workspace->page->heartbeat++; /* the shim waits only while this moves */
    }
    if (matches.size)
        qsort(matches.data, BUFFER_COUNT(&matches, struct match), sizeof(struct match), by_address);
    gather_candidates(&matches, &candidates);
    struct candidate *candidate = BUFFER_ITEMS(&candidates, struct candidate);
    patches_prepare(elf, candidate, BUFFER_COUNT(&candidates, struct candidate));
    buffer_each (const struct match, match, &matches) {
        candidate += candidate->symbol.address != match->symbol.address;
        emit_match(plans, match, path, candidate->refusal);
    }
    buffer_each (const struct candidate, each, &candidates)
        if (!each->refusal)
            buffer_append(patches, &each->patch, sizeof each->patch);
    buffer_free(&matches);
    buffer_free(&candidates);
}

static void describe_file(struct plan *plan, const struct elf *elf)
{
    struct elf_segment segment;
    for (size_t cursor = 0; elf_next_segment(elf, &cursor, &segment);) {
        if (segment.executable && !plan->code_end)
            plan->code_start = segment.address;
        if (segment.executable)
            plan->code_end = segment.address + segment.bytes.size;
    }
    struct unwind_gap gap = unwind_widest_gap(elf);
    if (gap.end - gap.start >= GENERATED_BYTES_LEAST) {
        plan->generated_start = gap.start;
        plan->generated_end = gap.end;
    }
    struct buffer slots = {0};
    if (plan->count)
        elf_import_slots(elf, (const char *const[]){"__gmon_start__", NULL}, &slots);
    plan->announces_load = slots.size;
    buffer_free(&slots);
}

/* If this fails, the shim finds no plan and reports that. */
static void publish(struct plans *plans, const struct plan *plan, struct text patches)
{
    size_t end = plans->size + sizeof *plan + patches.size;
    int fd = plans->workspace->page_fd;
    if (end <= PLANS_BYTES && lseek(fd, (off_t)(PLANS_OFFSET + plans->size), SEEK_SET) >= 0 &&
        fd_write_all(fd, plan, sizeof *plan) && fd_write_all(fd, patches.data, patches.size)) {
        plans->size = end;
        plans->workspace->page->plans_size = (uint32_t)end;
    }
}

/* Gives the file's own path if it is the one that the key stands for, and otherwise NULL. */
static char *open_if_meant(struct elf *elf, const char *path, uint64_t key)
{
    struct stat status;
    if (elf_open(elf, path) && stat(path, &status) == 0 &&
        plan_key(&status, elf_segment_address(elf, PT_DYNAMIC)) == key) {
        char *real = realpath(path, NULL);
        return real ? real : text_copy(text_of(path));
    }
    elf_close(elf);
    return NULL;
}

/* By the sender's descriptor. Its pid may be one of another namespace, and then by the name. */
static char *open_asked(struct elf *elf, const struct message *message)
{
    struct path link = path_of("/proc/%d/fd/%d", message->record.pid, (int)message->record.result);
    char *named = text_copy(message->text);
    char *path = open_if_meant(elf, link.s, message->record.addr);
    if (!path)
        path = open_if_meant(elf, named, message->record.addr);
    free(named);
    return path;
}

static void note_unreadable(struct plans *plans, struct text path)
{
    if (!plans->unreadable)
        plans->unreadable = text_copy(path.size ? path : text_of("an executable"));
}

void plans_answer(struct plans *plans, const struct message *message)
{
    struct plan plan = {.key = message->record.addr};
    if (!count_names(plans) || plans->files.count >= FILES_MAX ||
        map_find(&plans->files, KEY_OF(plan.key)))
        return;
    struct planned_file *file = map_add(&plans->files, KEY_OF(plan.key), sizeof *file);
    struct buffer patches = {0};
    struct elf elf;
    file->path = open_asked(&elf, message);
    if (file->path) {
        file->is_program = !strstr(basename(file->path), ".so");
        file->is_stripped = !elf_has_symbol_table(&elf);
        add_patches(plans, &elf, file->path, &patches);
        plan.count = (uint32_t)BUFFER_COUNT(&patches, struct patch);
        describe_file(&plan, &elf);
    } else {
        note_unreadable(plans, message->text);
    }
    publish(plans, &plan, buffer_text(&patches));
    buffer_free(&patches);
    elf_close(&elf);
}

void plans_hear_failure(struct plans *plans, const struct message *message)
{
    static const char *const REASONS[] = {
        [UNPATCHED_NO_ANSWER] = "benchline was stalled or out of room while it loaded",
        [UNPATCHED_CHANGED] = "its code in memory differs from its file",
        [UNPATCHED_RUNNING] = "other threads might have been running it by then",
        [UNPATCHED_PROTECTED] = "the system refuses writable code",
        [UNPATCHED_NO_ROOM] = "there was no room for the patches",
        [UNPATCHED_SHADOW_STACK] = "it runs with a shadow stack",
        [UNPATCHED_NO_CLOCK] = "it has no vDSO to read the clock by",
    };
    CHECK_ROWS(REASONS, UNPATCHED_COUNT);
    const struct wire_record *record = &message->record;
    uint64_t key[] = {record->detail, record->addr};
    if (record->detail == UNPATCHED_UNREADABLE)
        note_unreadable(plans, message->text);
    if (record->detail == UNPATCHED_UNREADABLE || record->detail >= UNPATCHED_COUNT ||
        plans->failures.count >= FAILURES_MAX || map_find(&plans->failures, KEY_OF(key)))
        return;
    map_add(&plans->failures, KEY_OF(key), 0);
    char *path = text_copy(message->text);
    for (size_t i = 0; i < count_names(plans); i++)
        if (record->addr >> i & 1)
            emit_problem(plans, name_at(plans, i), "%s of process %d could not be patched: %s.",
                         *path ? basename(path) : "the program", record->pid,
                         REASONS[record->detail]);
    free(path);
}

static void put_near_names(struct buffer *out, const struct plans *plans,
                           const struct wanted *wanted, int64_t deadline)
{
    struct near_names near = {0};
    map_each (const struct planned_file, file, &plans->files) {
        struct elf elf = {0};
        if (file->path && clock_now() < deadline && elf_open(&elf, file->path))
            match_near(&near, wanted, &elf);
        elf_close(&elf);
    }
    for (size_t i = 0; i < NEAR_NAMES && near.names[i]; i++)
        buffer_printf(out, "%s%s", i ? ", " : " Near names: ", near.names[i]);
    buffer_puts(out, near.names[0] ? "." : "");
    match_near_free(&near);
}

/* A version may follow the name, as in python3.12. */
static bool is_interpreter(const char *program)
{
    static const char *const NAMES[] = {"python", "pypy",  "perl", "ruby", "node", "java",
                                        "lua",    "julia", "php",  "R",    "tclsh"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_is((struct text){program, strcspn(program, "0123456789.")}, NAMES[i]))
            return true;
    return false;
}

/* A program with symbols is the likely home of the function, as shells and tools have none. */
static void put_likely_reason(struct buffer *out, const struct plans *plans)
{
    struct buffer list = {0};
    size_t stripped = 0;
    bool all_stripped = true;
    const char *interpreter = NULL;
    map_each (const struct planned_file, file, &plans->files) {
        if (file->is_program && is_interpreter(basename(file->path)))
            interpreter = basename(file->path);
        all_stripped &= !file->is_program || file->is_stripped;
        if (file->is_program && stripped++ < PROGRAMS_NAMED)
            buffer_printf(&list, "%s%s", list.size ? ", " : "", basename(file->path));
    }
    if (interpreter)
        buffer_printf(out, " --time times only native code, not what %s interprets.", interpreter);
    else if (plans->unreadable)
        buffer_printf(out, " %s could not be read.", plans->unreadable);
    else if (stripped && all_stripped)
        buffer_printf(out, " %s%s %s stripped, which leaves only exported names.",
                      buffer_string(&list), stripped > PROGRAMS_NAMED ? " and others" : "",
                      stripped > 1 ? "are" : "is");
    else
        buffer_puts(out, " It may have been inlined, or be in a library that is stripped or was "
                         "never loaded.");
    buffer_free(&list);
}

static void explain(struct plans *plans, size_t index, int64_t deadline)
{
    struct timed_name *name = name_at(plans, index);
    struct buffer text = {0};
    if (!AVAILABLE) {
        buffer_puts(&text, "functions can be timed on x86-64 only.");
    } else if (index >= WIRE_FUNCTIONS_MAX) {
        buffer_printf(&text, "only the first %d names are used.", WIRE_FUNCTIONS_MAX);
    } else if (!plans->workspace->page->has_ring) {
        buffer_puts(&text, "benchline could not make room for its counters in $TMPDIR.");
    } else if (!plans->files.count) {
        buffer_puts(&text, "no program had benchline's shim, which --time needs. A static one, as "
                           "most in Go are, cannot have it.");
    } else {
        buffer_puts(&text, "no function has that name.");
        put_likely_reason(&text, plans);
        put_near_names(&text, plans, &name->wanted, deadline);
        buffer_puts(&text, " --profile lists the functions that take the time.");
    }
    emit_problem(plans, name, "%s", buffer_string(&text));
    buffer_free(&text);
}

void plans_finish(struct plans *plans)
{
    int64_t deadline = clock_now() + NEAR_NAMES_WITHIN;
    for (size_t i = 0; i < BUFFER_COUNT(&plans->names, struct timed_name); i++)
        if (!name_at(plans, i)->explained)
            explain(plans, i, deadline);
    map_each (struct planned_file, file, &plans->files)
        free(file->path);
    map_free(&plans->files);
    map_free(&plans->failures);
    buffer_free(&plans->names);
    free(plans->unreadable);
}

/* A record's native frames come from unwinding the copy of its stack. In Python they stop at the
 * interpreter, and its own frames follow.
 *
 * A call in a burst has no copy: it takes the stack of the last call that returned to the same
 * instruction at the same depth. Failing that, the return address is all there is.
 *
 * The number of frames is limited. As a limit nears, stacks lose detail, the least useful first. */
#include "sources/wire/stacks.h"

#include "base/proc.h"
#include "common/call.h"

#define DEPTH_MAX 64
#define TREE_WHOLE_MAX 16000 /* then new stacks keep only their inner frames */
#define TREE_SHORT_DEPTH 8
#define TREE_MAX 20000
#define LISTED_BY_ADDRESS_MAX 10000  /* then a new frame stands for a function, */
#define LISTED_BY_FUNCTION_MAX 30000 /* and then for a module */
#define RECENT_MAX 4096
#define LINES_WITHIN (2 * SECOND)
#define LISTED_LINES_WITHIN (10 * SECOND)
#define MAPPINGS_FRESH_FOR SECOND
#define MAPPINGS_RETRY_AFTER (20 * MILLISECOND)
#define FUTILE_RETRY_AFTER (200 * MILLISECOND) /* a JIT's code is never in a file */

/* Both parts have the innermost first. */
struct stack {
    struct backtrace native;
    struct source_place python[PYTHON_DEPTH_MAX];
    size_t python_count;
};

void stacks_prepare(struct stacks *stacks, const struct wire_record *record, int64_t now)
{
    struct modules *modules = &stacks->frames.modules;
    int64_t age = difference64(now, modules_read_at(modules, record->pid));
    /* Reading them holds up the job's mmap calls, so samples do not ask for it every second. */
    int64_t fresh_for = MAPPINGS_FRESH_FOR * (record->kind == WIRE_CALL ? 1 : 10);
    if (record->caller.pc && (record->flags & WIRE_FIRST_STACK || age == ABSENT || age > fresh_for))
        modules_read(modules, record->pid, record->caller.pc, record->caller.sp, now);
    if (record->flags & WIRE_FIRST_STACK) /* opens the caller's file while the process waits */
        modules_place(modules, record->pid, record->caller.pc, &(struct place){0});
}

static void unwind(struct stacks *stacks, const struct wire_record *record, struct backtrace *trace)
{
    const struct wire_caller *caller = &record->caller;
    struct modules *modules = &stacks->frames.modules;
    bool is_sample = record->kind == WIRE_SAMPLE;
    bool has_copy = caller->stack_size && stacks->page->has_ring;
    struct registers registers = {caller->pc, caller->sp, caller->fp, is_sample ? record->addr : 0,
                                  is_sample};
    struct remote memory = {.start = caller->sp - (is_sample ? WIRE_RED_ZONE : 0)};
    if (has_copy)
        memory.copy = (struct text){wire_stack(stacks->page, caller->slot), caller->stack_size};
    backtrace_take(trace, modules, record->pid, registers, &memory);
    int64_t now = stacks->frames.emitter->clock();
    int64_t age = difference64(now, modules_read_at(modules, record->pid));
    if (trace->left_modules &&
        (record->kind == WIRE_CALL ? age > MAPPINGS_RETRY_AFTER : now >= stacks->no_retry_before)) {
        modules_read(modules, record->pid, caller->pc, caller->sp, now); /* a new library? */
        backtrace_take(trace, modules, record->pid, registers, &memory);
        stacks->no_retry_before = trace->left_modules ? now + FUTILE_RETRY_AFTER : 0;
    }
    if (has_copy)
        stacks->page->slots_taken[caller->slot] = false;
}

/* Takes a text and the NUL after it off `rest`. */
static bool take_part(struct text *rest, struct text *part)
{
    *part = (struct text){rest->data, rest->size ? strnlen(rest->data, rest->size) : 0};
    if (part->size == rest->size)
        return false;
    *rest = (struct text){rest->data + part->size + 1, rest->size - part->size - 1};
    return true;
}

static void parse_python(struct stack *stack, struct text rest)
{
    struct text function;
    struct text file;
    struct text line;
    while (stack->python_count < DEPTH_MAX && take_part(&rest, &function) &&
           take_part(&rest, &file) && take_part(&rest, &line))
        if (!text_is(file, "<shim>")) /* the interpreter's own, in 3.12 */
            stack->python[stack->python_count++] =
                (struct source_place){function, file, proc_column(line.data, 0)};
}

static bool is_named(const struct module *module, const char *prefix)
{
    return !strncmp(basename(module->path), prefix, strlen(prefix));
}

/* The stubs through which a module calls libraries have no symbols. */
static bool is_stub(const struct native_frame *frame)
{
    static const char *const SECTIONS[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; frame->function && i < COUNT_OF(SECTIONS); i++)
        if (frame->function == elf_section_address(&frame->module->elf, SECTIONS[i]))
            return true;
    return false;
}

/* Leaves out stubs and the shim's frames, and under Python those of the interpreter and its
 * callers. */
static void read_stack(struct stacks *stacks, const struct message *message, struct stack *stack)
{
    struct backtrace *trace = &stack->native;
    stack->python_count = 0;
    unwind(stacks, &message->record, trace);
    if (message->record.kind == WIRE_CALL)
        parse_python(stack, message->text);
    else if (message->text.size)
        stack->python_count =
            python_names_find(&stacks->python, &stacks->frames, message->record.pid, message->text,
                              stack->python, COUNT_OF(stack->python));
    /* The outermost is _start or clone. Stripped of its name, _start would pass for the user's. */
    if (message->record.kind != WIRE_CALL && trace->end == STACK_WHOLE && trace->certain > 1)
        trace->certain--;
    size_t kept = 0;
    bool skips_first =
        message->record.kind == WIRE_SAMPLE && trace->certain > 1 && is_stub(trace->frames);
    for (size_t i = skips_first; i < trace->certain; i++) {
        const struct module *module = trace->frames[i].module;
        if (stack->python_count && (is_named(module, "python") || is_named(module, "libpython")))
            break;
        if (!is_named(module, WIRE_SHIM_NAME))
            trace->frames[kept++] = trace->frames[i];
    }
    trace->count = kept;
}

/* Adds the innermost `depth` frames of each part. ABSENT if they do not all fit. */
static int64_t add_branch(struct stacks *stacks, const struct stack *stack, size_t depth,
                          size_t limit)
{
    int64_t id = ABSENT;
    limit += stacks->listed;
    for (size_t i = min_size(stack->python_count, depth); i-- > 0;)
        if ((id = frames_python(&stacks->frames, id, &stack->python[i], limit)) == ABSENT)
            return id;
    for (size_t i = min_size(stack->native.count, depth); i-- > 0;)
        if ((id = frames_native(&stacks->frames, id, &stack->native.frames[i], limit)) == ABSENT)
            return id;
    return id;
}

int64_t stacks_add_to_tree(struct stacks *stacks, const struct message *message)
{
    const struct wire_record *record = &message->record;
    uint64_t key[] = {(uint64_t)record->pid, record->caller.pc, record->caller.sp};
    const int64_t *recent = map_find(&stacks->recent, KEY_OF(key));
    if (recent && !record->caller.stack_size && !message->text.size &&
        record->end_ns - record->start_ns < CALL_BRIEF_NS)
        return *recent;

    struct stack stack;
    read_stack(stacks, message, &stack);
    int64_t id = add_branch(stacks, &stack, DEPTH_MAX, TREE_WHOLE_MAX);
    if (id == ABSENT && stack.native.count + stack.python_count) {
        id = add_branch(stacks, &stack, TREE_SHORT_DEPTH, TREE_MAX);
        if (id == ABSENT && !stacks->limit_noted)
            emit_note(stacks->frames.emitter, NOTE_STACKS_LIMIT,
                      "Calls came from more stacks than can be kept, so some have no site.");
        stacks->limit_noted |= id == ABSENT;
    }
    if (stacks->recent.count >= RECENT_MAX)
        map_free(&stacks->recent);
    *(int64_t *)map_obtain(&stacks->recent, KEY_OF(key), sizeof id, SIZE_MAX) = id;
    return id;
}

/* The address matters only where it will give a line, or an inlined function. */
static int64_t list_native(struct frames *frames, struct native_frame native, size_t others)
{
    int64_t id = ABSENT;
    if (!native.function || frames_have_lines(frames, native.module))
        id = frames_native(frames, ABSENT, &native, others + LISTED_BY_ADDRESS_MAX);
    native.address = native.function + 1;
    if (id == ABSENT && native.function)
        id = frames_native(frames, ABSENT, &native, others + LISTED_BY_FUNCTION_MAX);
    if (id == ABSENT)
        id = frames_native(frames, ABSENT, &(struct native_frame){native.module, 0, 0}, SIZE_MAX);
    return id;
}

static void put_id(struct buffer *ids, int64_t id)
{
    if (id == ABSENT)
        return;
    buffer_puts(ids, ids->size ? ";" : "");
    buffer_int(ids, id);
}

void stacks_list(struct stacks *stacks, const struct message *message, struct buffer *ids)
{
    struct frames *frames = &stacks->frames;
    size_t others = frames->written.count - stacks->listed;
    struct stack stack;
    read_stack(stacks, message, &stack);
    for (size_t i = stack.python_count; i-- > 0;)
        put_id(ids,
               frames_python(frames, ABSENT, &stack.python[i], others + LISTED_BY_FUNCTION_MAX));
    for (size_t i = stack.native.count; i-- > 0;)
        put_id(ids, list_native(frames, stack.native.frames[i], others));
    stacks->listed = frames->written.count - others;
}

void stacks_finish(struct stacks *stacks)
{
    frames_finish(&stacks->frames, stacks->listed ? LISTED_LINES_WITHIN : LINES_WITHIN);
    map_free(&stacks->recent);
    python_names_free(&stacks->python);
}

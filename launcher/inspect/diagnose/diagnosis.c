/* Looks at a process and its descendants for a moment, without stopping or changing them. */
#include "inspect/diagnose/diagnosis.h"

#include <poll.h>
#include <unistd.h>

#include "inspect/diagnose/idle.h"

#define WINDOW (600 * MILLISECOND)
#define LOOKING_AGAIN (200 * MILLISECOND)
#define BETWEEN_LOOKS_MS 5
#define DESCENDANTS_PEEKED 256
#define DESCENDANTS_SHOWN 3

/* A main thread that has exited shows neither memory nor descriptors, but any other does. */
static pid_t live_thread(const struct snapshot *snapshot, pid_t pid)
{
    map_each (const struct thread_reading, thread, &snapshot->threads)
        if (thread->pid == pid)
            return thread->tid;
    return pid;
}

/* What one diagnosis has seen so far. */
struct survey {
    const struct tree *tree;
    const struct snapshot *snapshot;
    struct map executables; /* their paths */
    struct map runtimes;    /* their addresses */
    struct map pipes;       /* their names */
};

static bool is_new(struct map *seen, struct text key)
{
    return !map_find(seen, key) && map_add(seen, key, 0);
}

/* Each runtime is reported once, and each executable is searched once. */
static const struct runtime *find_new_runtime(struct survey *survey, pid_t tid, struct text maps)
{
    char path[PATH_MAX];
    if (!proc_read_link(tid, "exe", path, sizeof path) ||
        !is_new(&survey->executables, text_of(path)))
        return NULL;
    const struct runtime *runtime = runtime_identify(path_of("/proc/%d/exe", tid).s, maps);
    uintptr_t address = (uintptr_t)runtime;
    return is_new(&survey->runtimes, KEY_OF(address)) ? runtime : NULL;
}

/* Within the job, only a reading ancestor is reported; any other reader is part of a pipeline. */
static void find_readers(struct output_state *state, struct survey *survey, pid_t tid)
{
    struct descriptor output;
    descriptor_inspect(&output, tid, STDOUT_FILENO);
    state->on_terminal = !strcmp(output.kind, "a terminal");
    if (output.queued_bytes != ABSENT && is_new(&survey->pipes, text_of(output.target)))
        readers_find(&state->readers, state->pid, output.target, state->pid != survey->tree->root);
}

static void peek(struct output_state *state, const struct job_process *process,
                 struct survey *survey)
{
    *state = (struct output_state){.pid = process->pid};
    struct proc_stat stat; /* it may have called exec since it was found */
    memcpy(state->name, proc_read_stat(process->pid, &stat) ? stat.name : process->name,
           sizeof state->name);
    pid_t tid = live_thread(survey->snapshot, process->pid);
    state->mode = stdio_peek(tid, &state->pending, &state->pending_bytes);
    stdio_peek_files(tid, &state->files);
    find_readers(state, survey, tid);
    struct buffer maps = {0};
    proc_read_whole(tid, "maps", &maps);
    state->has_shim = strstr(buffer_string(&maps), WIRE_SHIM_NAME);
    state->runtime = find_new_runtime(survey, tid, buffer_text(&maps));
    buffer_free(&maps);
}

static void free_state(struct output_state *state)
{
    buffer_each (struct pending_file, file, &state->files)
        buffer_free(&file->pending);
    buffer_free(&state->files);
    buffer_free(&state->pending);
    buffer_free(&state->readers);
}

/* The pid at hand is often that of a wrapper script. Processes with unflushed text and those with
 * only a hint have separate limits, so that hints cannot crowd the text out. */
static void peek_descendants(struct diagnosis *diagnosis, struct survey *survey)
{
    size_t peeked = 0;
    size_t with_text = 0;
    size_t with_hint = 0;
    map_each (const struct job_process, process, &survey->tree->processes) {
        if (process->pid == survey->tree->root)
            continue;
        if (peeked++ == DESCENDANTS_PEEKED || with_text == DESCENDANTS_SHOWN)
            return;
        struct output_state state;
        peek(&state, process, survey);
        bool has_text = state.pending.size || state.files.size;
        with_text += has_text;
        if (has_text || ((state.runtime || state.readers.size) && with_hint++ < DESCENDANTS_SHOWN))
            buffer_append(&diagnosis->descendants, &state, sizeof state);
        else
            free_state(&state);
    }
}

static void find_output(struct diagnosis *diagnosis, const struct tree *tree,
                        const struct snapshot *snapshot)
{
    struct survey survey = {.tree = tree, .snapshot = snapshot};
    peek(&diagnosis->own, tree_find(tree, tree->root), &survey);
    peek_descendants(diagnosis, &survey);
    map_free(&survey.executables);
    map_free(&survey.runtimes);
    map_free(&survey.pipes);
}

static void search(struct diagnosis *diagnosis, const struct tree *tree,
                   const struct snapshot *snapshot, const char *expect)
{
    /* A compiler turns printf("text\n") into puts("text"). */
    struct text wanted = text_of(expect);
    if (wanted.size > 2 && !strcmp(expect + wanted.size - 2, "\\n"))
        wanted.size -= 2;
    else if (wanted.size > 1 && expect[wanted.size - 1] == '\n')
        wanted.size--;
    diagnosis->expected = wanted;
    diagnosis->searched =
        loaded_search(&diagnosis->files, live_thread(snapshot, tree->root), wanted);
    map_each (const struct job_process, process, &tree->processes)
        if (diagnosis->searched && process->pid != tree->root)
            diagnosis->descendants_searched +=
                loaded_search(&diagnosis->files, live_thread(snapshot, process->pid), wanted);
}

/* A blocked job's threads still wake now and then, and one that is caught awake shows no wait. */
static void find_waits(struct diagnosis *diagnosis, const struct tree *tree,
                       struct snapshot *snapshot, const struct observation *seen)
{
    waits_collect(&diagnosis->waits, snapshot);
    if (diagnosis->verdict != VERDICT_BLOCKED)
        return;
    int64_t until = clock_now() + LOOKING_AGAIN;
    while (diagnosis->waits.missed && clock_now() < until) {
        poll(NULL, 0, BETWEEN_LOOKS_MS);
        waits_free(&diagnosis->waits);
        snapshot_take(snapshot, tree);
        waits_collect(&diagnosis->waits, snapshot);
    }
    if (!idle_is_server(&diagnosis->waits))
        return;
    verdict_explain_server(&diagnosis->evidence, seen);
    if (verdict_wakes_often(seen))
        diagnosis->verdict = VERDICT_COMPUTING;
}

/* A child's count passes to the parent that reaps it, so the sum holds when children end. */
static int64_t count_written(const struct tree *tree)
{
    int64_t bytes = 0;
    char text[PROC_FILE_MAX];
    map_each (const struct job_process, process, &tree->processes)
        if (!proc_is_benchline(process->name) &&
            file_read(text, sizeof text, "/proc/%d/io", process->pid))
            bytes += or_zero(proc_field(text, "wchar"));
    return bytes;
}

bool diagnosis_make(struct diagnosis *diagnosis, pid_t pid, const char *expect)
{
    struct tree tree;
    struct snapshot before = {0};
    struct snapshot after = {0};
    tree_init(&tree, pid, NULL, &SYSTEM_PROBE);
    tree_list(&tree);
    snapshot_take(&before, &tree);
    int64_t written_before = count_written(&tree);
    if (expect)
        search(diagnosis, &tree, &before, expect);
    poll(NULL, 0, (int)(max64(before.at + WINDOW - clock_now(), 0) / MILLISECOND));
    tree_list(&tree);
    snapshot_take(&after, &tree);
    diagnosis->written_bytes = max64(count_written(&tree) - written_before, 0);
    struct observation seen = snapshot_compare(&before, &after);
    diagnosis->verdict = verdict_judge(&seen);
    diagnosis->gpu_wait = verdict_is_gpu_wait(diagnosis->verdict, &seen);
    verdict_explain(&diagnosis->evidence, diagnosis->verdict, &seen);
    find_waits(diagnosis, &tree, &after, &seen);
    diagnosis->memory = footprint_read(pid);

    for (int i = 0; i < 2; i++)
        descriptor_inspect(&diagnosis->streams[i], live_thread(&after, pid), STDOUT_FILENO + i);
    find_output(diagnosis, &tree, &after);
    diagnosis->has_cuda = proc_has_mapped(live_thread(&after, pid), "/libcuda.so");
    if (diagnosis->own.mode == PEEK_REFUSED || diagnosis->waits.refused)
        diagnosis->permission = waits_permission_needed(pid);
    bool alive = tree_state(&tree, tree_find(&tree, pid));
    snapshot_free(&before);
    diagnosis->snapshot = after;
    tree_free(&tree);
    return alive;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    buffer_each (struct output_state, state, &diagnosis->descendants)
        free_state(state);
    buffer_free(&diagnosis->evidence);
    buffer_free(&diagnosis->descendants);
    free_state(&diagnosis->own);
    waits_free(&diagnosis->waits);
    snapshot_free(&diagnosis->snapshot);
    map_free(&diagnosis->files);
}

/* --why: looks at a process for half a second, without stopping or changing it. */
#include <poll.h>
#include <unistd.h>

#include "options.h"
#include "views/export/exports.h"
#include "views/text/diagnosis.h"

#define WINDOW (600 * MILLISECOND)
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

static void peek(struct stdout_state *state, const struct member *member,
                 const struct snapshot *snapshot)
{
    *state = (struct stdout_state){.pid = member->pid};
    struct proc_stat stat; /* it may have called exec since it was found */
    memcpy(state->name, proc_read_stat(member->pid, &stat) ? stat.name : member->name,
           sizeof state->name);
    state->mode =
        stdio_peek(live_thread(snapshot, member->pid), &state->pending, &state->pending_bytes);
}

/* The pid at hand is often that of a wrapper script. */
static void peek_descendants(struct diagnosis *diagnosis, const struct tree *tree,
                             const struct snapshot *snapshot)
{
    size_t peeked = 0;
    map_each (const struct member, member, &tree->members) {
        if (member->pid == tree->root)
            continue;
        if (peeked++ == DESCENDANTS_PEEKED ||
            BUFFER_COUNT(&diagnosis->descendants, struct stdout_state) == DESCENDANTS_SHOWN)
            return;
        struct stdout_state state;
        peek(&state, member, snapshot);
        if (state.pending.size)
            buffer_append(&diagnosis->descendants, &state, sizeof state);
        else
            buffer_free(&state.pending);
    }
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
    map_each (const struct member, member, &tree->members)
        if (diagnosis->searched && member->pid != tree->root)
            diagnosis->descendants_searched +=
                loaded_search(&diagnosis->files, live_thread(snapshot, member->pid), wanted);
}

/* False if the process ended meanwhile. */
static bool diagnose(struct diagnosis *diagnosis, const struct options *options)
{
    pid_t pid = options->pid;
    struct tree tree;
    struct snapshot before = {0};
    struct snapshot after = {0};
    tree_init(&tree, pid, NULL);
    tree_list(&tree);
    snapshot_take(&before, &tree);
    if (options->expect)
        search(diagnosis, &tree, &before, options->expect);
    poll(NULL, 0, (int)(max64(before.at + WINDOW - clock_now(), 0) / MILLISECOND));
    tree_list(&tree);
    snapshot_take(&after, &tree);
    diagnosis->seen = snapshot_compare(&before, &after);
    diagnosis->verdict = verdict_judge(&diagnosis->seen);
    waits_collect(&diagnosis->waits, &after);

    for (int i = 0; i < 2; i++)
        descriptor_inspect(&diagnosis->streams[i], live_thread(&after, pid), STDOUT_FILENO + i);
    peek(&diagnosis->own, tree_find(&tree, pid), &after);
    peek_descendants(diagnosis, &tree, &after);
    diagnosis->has_cuda = proc_has_mapped(live_thread(&after, pid), "/libcuda.so");
    bool alive = tree_is_running(tree_find(&tree, pid));
    snapshot_free(&before);
    snapshot_free(&after);
    tree_free(&tree);
    return alive;
}

static void free_diagnosis(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < BUFFER_COUNT(&diagnosis->descendants, struct stdout_state); i++)
        buffer_free(&BUFFER_ITEMS(&diagnosis->descendants, struct stdout_state)[i].pending);
    buffer_free(&diagnosis->descendants);
    buffer_free(&diagnosis->own.pending);
    waits_free(&diagnosis->waits);
    map_free(&diagnosis->files);
}

static bool write_answer(const struct diagnosis *diagnosis, struct exports *exports, bool quiet)
{
    struct output text = {0};
    if (!quiet && !exports->on_stdout)
        output_use_stdout(&text);
    struct style style = style_for(STDOUT_FILENO);
    diagnosis_write(&text.buffer, diagnosis, &style);
    struct output *json = &exports->files[EXPORT_JSON].output;
    output_begin(json);
    diagnosis_write_json(&json->buffer, diagnosis);
    bool written = output_close(&text);
    return output_close(json) && written;
}

int why_main(const struct options *options)
{
    struct proc_stat stat;
    struct exports exports;
    if (!tree_check_root(options->pid, &stat))
        return STATUS_UNREADABLE;
    if (!exports_open(&exports, options->exports))
        return STATUS_FAILED;
    struct diagnosis diagnosis = {0};
    int status = STATUS_UNREADABLE;
    if (diagnose(&diagnosis, options)) {
        status = write_answer(&diagnosis, &exports, options->quiet) ? 0 : STATUS_FAILED;
    } else {
        complain("process %d has ended%s", options->pid,
                 stat.state == 'Z' ? "; it is a zombie that its parent has not reaped" : "");
        exports_discard(&exports);
    }
    free_diagnosis(&diagnosis);
    return status;
}

/* Looks at a process and its descendants for a moment, without stopping or changing them. */
#include "inspect/diagnosis.h"

#include <poll.h>
#include <unistd.h>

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

bool diagnosis_make(struct diagnosis *diagnosis, pid_t pid, const char *expect)
{
    struct tree tree;
    struct snapshot before = {0};
    struct snapshot after = {0};
    tree_init(&tree, pid, NULL, &SYSTEM_PROBE);
    tree_list(&tree);
    snapshot_take(&before, &tree);
    if (expect)
        search(diagnosis, &tree, &before, expect);
    poll(NULL, 0, (int)(max64(before.at + WINDOW - clock_now(), 0) / MILLISECOND));
    tree_list(&tree);
    snapshot_take(&after, &tree);
    struct observation seen = snapshot_compare(&before, &after);
    diagnosis->verdict = verdict_judge(&seen);
    verdict_explain(&diagnosis->evidence, diagnosis->verdict, &seen);
    waits_collect(&diagnosis->waits, &after);

    for (int i = 0; i < 2; i++)
        descriptor_inspect(&diagnosis->streams[i], live_thread(&after, pid), STDOUT_FILENO + i);
    peek(&diagnosis->own, tree_find(&tree, pid), &after);
    peek_descendants(diagnosis, &tree, &after);
    diagnosis->has_cuda = proc_has_mapped(live_thread(&after, pid), "/libcuda.so");
    bool alive = tree_state(&tree, tree_find(&tree, pid));
    snapshot_free(&before);
    snapshot_free(&after);
    tree_free(&tree);
    return alive;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    buffer_each (struct stdout_state, state, &diagnosis->descendants)
        buffer_free(&state->pending);
    buffer_free(&diagnosis->evidence);
    buffer_free(&diagnosis->descendants);
    buffer_free(&diagnosis->own.pending);
    waits_free(&diagnosis->waits);
    map_free(&diagnosis->files);
}

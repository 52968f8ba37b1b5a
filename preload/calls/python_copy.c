/* Finds the thread's state in the main interpreter's list, and follows its frames. */
#include "preload/calls/python_copy.h"

#include <pthread.h>
#include <sys/uio.h>

#include "common/sys.h"
#include "preload/calls/python.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

#define THREADS_MAX 1024

static const struct python_layout *layout;
static uint64_t runtime;

void python_copy_start(void)
{
    runtime = (uint64_t)symbols_at_start("_PyRuntime").address;
    layout = runtime ? python_layout() : NULL;
}

bool python_copy_has_interpreter(void)
{
    return layout;
}

static bool read_words(uint64_t address, uint64_t *words, size_t size)
{
    struct iovec to = {words, size};
    struct iovec from = {(void *)address, size};
    int32_t tid = self_ids(sys_now()).tid;
    return address && sys_call(SYS_process_vm_readv, tid, &to, 1, &from, 1, 0) == (long)size;
}

/* 0 if it cannot be read. */
static uint64_t field(uint64_t object, int offset)
{
    uint64_t value;
    return object && read_words(object + (uint64_t)offset, &value, sizeof value) ? value : 0;
}

static int offset_of(int known, int stated)
{
    return known == PYTHON_NO_FIELD ? (int)field(runtime, stated) : known;
}

/* 0 if the state is another thread's. */
static uint64_t innermost_frame(uint64_t state)
{
    if (field(state, layout->pthread) != (uint64_t)pthread_self())
        return 0;
    return field(layout->c_frame == PYTHON_NO_FIELD ? state : field(state, layout->c_frame),
                 layout->frame);
}

static uint64_t find_frame(void)
{
    static PER_THREAD uint64_t state; /* where it was found the last time */
    uint64_t frame = innermost_frame(state);
    if (frame)
        return frame;
    uint64_t interpreter =
        field(runtime, offset_of(layout->interpreters, PYTHON_STATED_INTERPRETERS));
    state = field(interpreter, offset_of(layout->threads, PYTHON_STATED_THREADS));
    for (int i = 0; state && i < THREADS_MAX && !(frame = innermost_frame(state)); i++)
        state = field(state, PYTHON_NEXT_THREAD);
    return frame;
}

size_t python_copy_frames(struct python_frame *frames, size_t capacity)
{
    uint64_t words[16];
    size_t count = 0;
    for (uint64_t frame = layout ? find_frame() : 0;
         count < capacity && frame &&
         read_words(frame, words, (size_t)layout->instruction + sizeof *words);
         frame = words[layout->previous / 8])
        frames[count++] =
            (struct python_frame){words[layout->code / 8], words[layout->instruction / 8]};
    return count;
}

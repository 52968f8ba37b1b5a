/* Copies the stack into a slot of the ring. */
#include "preload/calls/stack.h"

#include <errno.h>
#include <sys/uio.h>

#include "common/sys.h"
#include "preload/calls/python.h"
#include "preload/calls/python_copy.h"
#include "preload/core/channel.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"

/* Enough for eight frames nearly always. A call that is not brief can afford the whole slot. */
#define BRIEF_STACK_BYTES 16384
#define SLOTS_FOR_CALLS 16
#define PYTHON_FRAMES_MAX 96 /* they are on the signal stack, which may be the program's */

static _Atomic int32_t mappings_read_for;

/* The kernel stops at the end of the stack, where a memcpy would crash. */
static void copy_stack(struct wire_page *page, struct wire_record *record, size_t size)
{
    bool is_sample = record->kind == WIRE_SAMPLE;
    uint32_t slots = WIRE_STACK_SLOTS - (record->kind == WIRE_CALL ? 0 : SLOTS_FOR_CALLS);
    uint32_t slot = 0;
    while (slot < slots &&
           (page->slots_taken[slot] || atomic_exchange(&page->slots_taken[slot], true)))
        slot++;
    if (slot == slots)
        return;
    struct iovec to = {wire_stack(page, slot), size};
    struct iovec from = {(char *)record->caller.sp - (is_sample ? WIRE_RED_ZONE : 0), size};
    long copied = sys_call(SYS_process_vm_readv, record->tid, &to, 1, &from, 1, 0);
    record->caller.slot = slot;
    record->caller.stack_size = copied > 0 ? (uint32_t)copied : 0;
    if (copied <= 0)
        page->slots_taken[slot] = false;
}

void stack_send_with(struct wire_record *record, bool brief)
{
    int saved_errno = errno;
    struct wire_page *page = channel_page();
    if (page && page->has_ring && !page->restricted)
        copy_stack(page, record, brief ? BRIEF_STACK_BYTES : WIRE_STACK_BYTES);
    if (mappings_read_for != record->pid)
        record->flags |= WIRE_FIRST_STACK;
    char *frames = python_is_running() ? self_scratch(WIRE_TEXT_MAX) : NULL;
    channel_send_bytes(record, frames, frames ? python_frames(frames, WIRE_TEXT_MAX) : 0);
    mappings_read_for = record->pid;
    errno = saved_errno;
}

bool stack_send_sample(struct wire_record *record)
{
    struct wire_page *page = channel_page();
    if (page)
        copy_stack(page, record, WIRE_STACK_BYTES);
    if (!record->caller.stack_size)
        return false;
    if (mappings_read_for != record->pid)
        record->flags |= WIRE_FIRST_STACK;
    /* A thread of another language may have little stack to spare. */
    size_t capacity = python_copy_has_interpreter() ? PYTHON_FRAMES_MAX : 1;
    struct python_frame frames[capacity];
    channel_send_bytes(record, (const char *)frames,
                       python_copy_frames(frames, capacity) * sizeof *frames);
    mappings_read_for = record->pid;
    return true;
}

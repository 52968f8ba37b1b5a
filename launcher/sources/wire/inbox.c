/* Reads and checks wire records. */
#include "sources/wire/inbox.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/hooks.h"

#define GROWN_CAPACITY MIB

static bool has_valid_stack(const struct wire_record *record)
{
    return record->caller.slot < WIRE_STACK_SLOTS && record->caller.stack_size <= WIRE_STACK_BYTES;
}

static bool is_valid(const struct wire_record *record)
{
    if (record->magic != WIRE_MAGIC || record->size < sizeof *record ||
        record->size > sizeof *record + WIRE_TEXT_MAX || record->pid <= 0 || record->tid <= 0 ||
        record->start_ns < 0 || record->end_ns < 0)
        return false;
    switch ((enum wire_kind)record->kind) {
    case WIRE_LOADED:
        return record->detail < COVER_COUNT;
    case WIRE_ENTER:
    case WIRE_CALL:
        return has_valid_stack(record) &&
               record->detail <
                   (record->flags & WIRE_COUNTED ? (int)WIRE_SUBJECTS : (int)HOOK_COUNT) &&
               record->result == (int32_t)record->result;
    case WIRE_SAMPLE:
        return has_valid_stack(record) && record->result > 0 && record->result <= INT32_MAX;
    case WIRE_ALLOCATED:
    case WIRE_FREED:
        return has_valid_stack(record) && (uint64_t)record->bytes < WIRE_BLOCK_MAX &&
               (uint64_t)record->result < WIRE_BLOCK_MAX && record->addr < UINT64_MAX / 2;
    case WIRE_COUNTS:
        return record->detail < WIRE_SUBJECTS &&
               record->size == sizeof *record + sizeof(struct wire_totals);
    case WIRE_CUDA:
        return record->detail < WIRE_CUDA_COUNT;
    case WIRE_KERNELS:
        return (uint64_t)record->result <=
               (record->size - sizeof *record) / sizeof(struct wire_kernel);
    case WIRE_MARK:
        return record->detail < WIRE_MARK_COUNT;
    case WIRE_EXEC:
    case WIRE_EXEC_FAILED:
    case WIRE_SPAWN:
    case WIRE_SYNC:
    case WIRE_WHO:
    case WIRE_NO_FOLDER:
    case WIRE_RESCUED:
    case WIRE_BLIND_SPOT:
    case WIRE_ALLOCATOR:
    case WIRE_HEAP:
    case WIRE_HEAP_PEAK:
    case WIRE_HEAP_UNSAMPLED:
    case WIRE_RANGE:
    case WIRE_OWN_OUTPUT:
    case WIRE_ASK_PLAN:
    case WIRE_UNPATCHED:
    case WIRE_UNSAMPLED:
        return true;
    }
    return false;
}

void inbox_parse(struct inbox *inbox)
{
    inbox->messages.size = 0;
    while (inbox->bytes.size - inbox->parsed >= sizeof(struct wire_record)) {
        const char *start = inbox->bytes.data + inbox->parsed;
        struct message *message = (void *)buffer_reserve(&inbox->messages, sizeof *message);
        struct wire_record *record = &message->record;
        memcpy(record, start, sizeof *record);
        if (!is_valid(record)) {
            inbox->garbage_bytes++;
            inbox->parsed++;
            continue;
        }
        if (record->size > inbox->bytes.size - inbox->parsed)
            break;
        message->text = (struct text){start + sizeof *record, record->size - sizeof *record};
        inbox->messages.size += sizeof *message;
        inbox->parsed += record->size;
    }
}

void inbox_grow(struct inbox *inbox, int fd)
{
    if (inbox->capacity < GROWN_CAPACITY)
        fcntl(fd, F_SETPIPE_SZ, (int)GROWN_CAPACITY);
    inbox->capacity = GROWN_CAPACITY;
}

void inbox_receive(struct inbox *inbox, int fd)
{
    buffer_drop_front(&inbox->bytes, inbox->parsed);
    inbox->parsed = 0;
    if (fd >= 0 && !inbox->capacity)
        inbox->capacity = (size_t)max64(fcntl(fd, F_GETPIPE_SZ), 64 * KIB);
    /* One read of the pipe's whole size empties it, which the ordering relies on. */
    ssize_t size =
        fd < 0 ? 0 : read(fd, buffer_reserve(&inbox->bytes, inbox->capacity), inbox->capacity);
    if (size > 0)
        inbox->bytes.size += (size_t)size;
    if (size > 0 && (size_t)size >= inbox->capacity / 2)
        inbox_grow(inbox, fd);
    inbox_parse(inbox);
}

void inbox_free(struct inbox *inbox)
{
    buffer_free(&inbox->bytes);
    buffer_free(&inbox->messages);
}

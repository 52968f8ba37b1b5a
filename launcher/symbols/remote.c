/* A live process is read a block at a time, as the words of a stack lie close together. */
#include "symbols/remote.h"

#include "base/proc.h"

static bool in_copy(const struct remote *memory, uint64_t address)
{
    return memory->copy.size >= sizeof(uint64_t) &&
           address - memory->start <= memory->copy.size - sizeof(uint64_t);
}

bool remote_word(struct remote *memory, uint64_t address, uint64_t *value)
{
    *value = 0;
    if (memory->pid && !in_copy(memory, address)) {
        memory->start = address - address % REMOTE_BLOCK;
        bool read = proc_read_memory(memory->pid, memory->start, memory->block, REMOTE_BLOCK);
        memory->copy = (struct text){memory->block, read ? REMOTE_BLOCK : 0};
    }
    if (!in_copy(memory, address))
        return false;
    memcpy(value, memory->copy.data + (address - memory->start), sizeof *value);
    return true;
}

/* Python's own writer keeps its lock while it runs signal handlers and while it waits for the GIL.
 * If it is flushed at each line, that is most of the time. A handler that prints then fails, one
 * that joins a printing thread hangs, as does a forked child, and a daemon thread aborts the exit.
 *
 * This queue's lock is never held at those times. Whatever an interrupted write has left stays in
 * the queue, and the next writer sends it first, so that no line lands inside another. */
#include "preload/buffering/python_queue.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "preload/buffering/python_api.h"
#include "preload/core/shim.h"

#define CAPACITY_MAX (1 << 17)
#define NO_WAIT 0
#define WAIT 1
#define WOULD_BLOCK "write could not complete without blocking"

static struct {
    void *lock;
    size_t capacity;
    atomic_size_t size;
    const char *borrowed; /* more than fits is left where its caller has it; else NULL */
    uint64_t loans;       /* how often that has happened */
    char bytes[CAPACITY_MAX];
} queue;

struct request {
    const char *bytes;
    size_t size;
    bool is_queued;
    uint64_t loan;   /* its number, if the bytes were borrowed */
    size_t accepted; /* how many were written or are kept */
};

bool queue_start(size_t capacity)
{
    queue.capacity = capacity < CAPACITY_MAX ? capacity : CAPACITY_MAX;
    queue.lock = py.PyThread_allocate_lock();
    queue.size = 0;
    queue.borrowed = NULL;
    return queue.lock;
}

/* If a thread was amid a write, that goes on in the parent alone. */
void queue_after_fork(void)
{
    if (!queue.borrowed && py.PyThread_acquire_lock(queue.lock, NO_WAIT))
        py.PyThread_release_lock(queue.lock);
    else
        queue_start(queue.capacity);
}

bool queue_is_empty(void)
{
    return !queue.size;
}

static bool append(const char *bytes, size_t size)
{
    size_t used = queue.size;
    if (used + size > queue.capacity)
        return false;
    if (size)
        memcpy(queue.bytes + used, bytes, size);
    atomic_store_explicit(&queue.size, used + size, memory_order_release);
    return true;
}

bool queue_add(const char *bytes, size_t size)
{
    if (!py.PyThread_acquire_lock(queue.lock, NO_WAIT))
        return false;
    bool added = append(bytes, size);
    py.PyThread_release_lock(queue.lock);
    return added;
}

/* Makes one write, and returns its error. A short one counts as interrupted: a signal may have cut
 * it short, whose handler must run before the next blocks. */
static int write_once(void)
{
    const char *bytes = queue.borrowed ? queue.borrowed : queue.bytes;
    ssize_t result = queue.size ? write(STDOUT_FILENO, bytes, queue.size) : 0;
    int error = result < 0 ? errno : 0;
    size_t written = result < 0 ? 0 : (size_t)result;
    /* With no reader, what is kept could only fail once more at the exit. */
    size_t left = error == EPIPE ? 0 : queue.size - written;
    queue.borrowed = left > queue.capacity ? bytes + written : NULL;
    if (!queue.borrowed)
        memmove(queue.bytes, bytes + written, left);
    queue.size = left;
    return !error && left ? EINTR : error;
}

static int advance(struct request *request)
{
    if (!request->is_queued && !append(request->bytes, request->size)) {
        int error = write_once();
        if (error)
            return error;
        if (!append(request->bytes, request->size)) {
            queue.borrowed = request->bytes;
            queue.size = request->size;
            request->loan = ++queue.loans;
        }
    }
    request->is_queued = true;
    request->accepted = request->size;
    return write_once();
}

/* The caller is about to fail, and its bytes to go away. */
static int end_loan(struct request *request)
{
    if (queue.borrowed && queue.loans == request->loan) {
        request->accepted -= queue.size;
        queue.borrowed = NULL;
        queue.size = 0;
    }
    return 0;
}

static int with_lock(int (*step)(struct request *), struct request *request)
{
    void *thread = py.PyEval_SaveThread();
    py.PyThread_acquire_lock(queue.lock, WAIT);
    int error = step(request);
    py.PyThread_release_lock(queue.lock);
    py.PyEval_RestoreThread(thread);
    return error;
}

static void raise_error(int error, size_t accepted)
{
    if (error != EAGAIN) {
        errno = error;
        py.PyErr_SetFromErrno(*py.PyExc_OSError);
        return;
    }
    object *arguments = py.Py_BuildValue("(isn)", error, WOULD_BLOCK, (ssize_t)accepted);
    if (arguments)
        py.PyErr_SetObject(*py.PyExc_BlockingIOError, arguments);
    py.Py_DecRef(arguments);
}

static bool serve(struct request *request)
{
    int error = 0;
    bool handler_raised = false;
    do {
        error = with_lock(advance, request);
        handler_raised = (!error || error == EINTR) && py.PyErr_CheckSignals() != 0;
    } while (error == EINTR && !handler_raised);
    if (request->loan && error)
        with_lock(end_loan, request);
    /* If the bytes are kept, the caller must not write them again. */
    if (error == EAGAIN && request->size && request->accepted == request->size)
        return true;
    if (error && !handler_raised)
        raise_error(error, request->accepted);
    return !error && !handler_raised;
}

bool queue_write(const char *bytes, size_t size)
{
    return serve(&(struct request){.bytes = bytes, .size = size});
}

bool queue_flush(void)
{
    return queue_is_empty() || serve(&(struct request){.is_queued = true});
}

/* Does what its arguments say, on the mock or, compiled as CUDA, on a GPU. Each is a word and a
 * number: `touched 64 pin 0 up 3` pins 64 MiB and copies them three times. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <benchline.h>
#include <cuda_runtime.h>
#include <signal.h>

static char *memory;
static size_t bytes;
static void *device;

static void check(cudaError_t error)
{
    if (error)
        exit(100 + (int)error % 100);
}

#ifdef __CUDACC__
__device__ void spin_for(long milliseconds)
{
    long start;
    long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < milliseconds * 1000000);
}

__global__ void spin(long milliseconds)
{
    spin_for(milliseconds);
}

namespace prover
{
template <int RADIX> __global__ void ntt(long milliseconds)
{
    spin_for(milliseconds);
}
} // namespace prover

extern "C" __global__ void msm_buckets(long milliseconds)
{
    spin_for(milliseconds);
}

#define LAUNCH(kernel, symbol, milliseconds) kernel<<<1, 1>>>(milliseconds)

static cudaStream_t streams[2]; /* the one that is captured, and another */

static void capture_graph(int begins)
{
    cudaGraph_t captured;
    for (int i = 0; begins && i < 2; i++)
        check(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    if (begins)
        spin<<<1, 1, 0, streams[1]>>>(200);
    check(begins ? cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal)
                 : cudaStreamEndCapture(streams[0], &captured));
}

static void graph(long count)
{
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t ready;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cudaMemcpyAsync(device, memory, 4096, cudaMemcpyDefault, stream));
    check(cudaStreamEndCapture(stream, &captured));
    check(cudaGraphInstantiate(&ready, captured, 0));
    while (count--)
        check(cudaGraphLaunch(ready, stream));
}
#else
#define LAUNCH(kernel, symbol, milliseconds) check(mock_launch(symbol, (unsigned)(milliseconds)))

static void *streams[2];

static void capture_graph(int begins)
{
    if (begins)
        LAUNCH(spin, "_Z4spinl", 200);
    check(mock_capture_graph(begins));
}

static void graph(long count)
{
    while (count--)
        check(mock_launch_graph());
}
#endif

static void kernel(long milliseconds)
{
    LAUNCH(spin, "_Z4spinl", milliseconds);
}

static void ntt(long milliseconds)
{
    LAUNCH(prover::ntt<4>, "_ZN6prover3nttILi4EEEvl", milliseconds);
}

static void msm(long milliseconds)
{
    LAUNCH(msm_buckets, "msm_buckets", milliseconds);
}

static void flood(long count)
{
    while (count--)
        kernel(1);
}

static void empty(long count)
{
    while (count--)
        kernel(0);
}

static void *copy_in_stream(void *index)
{
    check(cudaMemcpyAsync(memory, device, bytes, cudaMemcpyDeviceToHost, streams[index != NULL]));
    return NULL;
}

/* Copies while a graph is being captured: in its stream, or from a second thread in another. */
static void capture(long in_thread)
{
    pthread_t thread;
    capture_graph(1);
    if (in_thread && pthread_create(&thread, NULL, copy_in_stream, &thread) == 0)
        pthread_join(thread, NULL);
    else
        copy_in_stream(NULL);
    capture_graph(0);
}

static void *allocated;

static void allocate(long mib)
{
    printf("%d\n", (int)cudaMalloc(&allocated, (size_t)mib << 20));
}

static void release(long unused)
{
    check(cudaFree((char *)allocated + 0 * unused));
}

static void nap(long milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
}

static void quit(long status)
{
    exit((int)status);
}

static char *map(void *where)
{
    return (char *)mmap(where, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
}

static void cold(long mib)
{
    bytes = (size_t)mib << 20;
    memory = map(NULL);
}

static void touched(long mib)
{
    cold(mib);
    memset(memory, 1, bytes);
}

/* New memory at the same address. */
static void renew(long touch)
{
    madvise(map(memory), bytes, MADV_NOHUGEPAGE);
    if (touch)
        memset(memory, 1, bytes);
}

static void pin(long mapped)
{
    check(cudaHostRegister(memory, bytes, mapped ? cudaHostRegisterMapped : 0));
}

static void unpin(long unused)
{
    check(cudaHostUnregister(memory + 0 * unused));
}

static void up(long count)
{
    while (count--)
        check(cudaMemcpy(device, memory, bytes, cudaMemcpyHostToDevice));
}

static void down(long count)
{
    while (count--)
        check(cudaMemcpy(memory, device, bytes, cudaMemcpyDeviceToHost));
}

static void peek(long count)
{
    for (int word; count--;)
        check(cudaMemcpy(&word, device, sizeof word, cudaMemcpyDeviceToHost));
}

static void small(long count)
{
    while (count--)
        check(cudaMemcpyAsync(device, memory + 4096, 256, cudaMemcpyDefault, 0));
}

/* Like `small`, but it names the direction, as PyTorch does. */
static void tight(long count)
{
    while (count--)
        check(cudaMemcpyAsync(device, memory + 4096, 256, cudaMemcpyHostToDevice, 0));
}

static void within(long count)
{
    while (count--)
        check(cudaMemcpyAsync(device, (char *)device + 4096, 256, cudaMemcpyDefault, 0));
}

static void wait(long count)
{
    while (count--)
        check(cudaDeviceSynchronize());
}

static void query(long pause_ms)
{
    while (cudaStreamQuery(0))
        if (pause_ms)
            nap(pause_ms);
}

static void glance(long count)
{
    while (count--)
        cudaStreamQuery(0);
}

static void reset(long count)
{
    while (count--)
        check(cudaDeviceReset());
}

static pthread_barrier_t together;

static void *pin_own(void *unused)
{
    char *own = map(NULL);
    pthread_barrier_wait(&together);
    check(cudaHostRegister(own, bytes, cudaHostRegisterMapped));
    return unused;
}

static void threads(long count)
{
    pthread_t started[16];
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        pthread_create(&started[i], NULL, pin_own, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(started[i], NULL);
}

static void *wait_once(void *unused)
{
    wait(1);
    return unused;
}

static void churn(long count)
{
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        pthread_create(&thread, NULL, wait_once, NULL);
}

static void phase(long number)
{
    if (number)
        benchline_begin(number == 1 ? "one" : "two");
    else
        benchline_end();
}

/* Prints the nanoseconds since the last of these, divided by `count`. */
static void lap(long count)
{
    static long last;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long now = time.tv_sec * 1000000000 + time.tv_nsec;
    if (count)
        printf("%ld\n", (now - last) / count);
    last = now;
}

static void die(long number)
{
    kill(getpid(), (int)number);
}

int main(int argc, char **argv)
{
#define STEP(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(long);
    } STEPS[] = {STEP(kernel),  STEP(graph), STEP(cold),  STEP(touched), STEP(renew),
                 STEP(pin),     STEP(unpin), STEP(up),    STEP(down),    STEP(small),
                 STEP(within),  STEP(wait),  STEP(query), STEP(reset),   STEP(threads),
                 STEP(churn),   STEP(phase), STEP(lap),   STEP(die),     STEP(tight),
                 STEP(ntt),     STEP(msm),   STEP(flood), STEP(capture), STEP(allocate),
                 STEP(release), STEP(nap),   STEP(quit),  STEP(glance),  STEP(peek),
                 STEP(empty)};
#ifdef __CUDACC__
    if (getenv("MOCK_BLOCKING"))
        check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
#endif
    check(cudaMalloc(&device, 1 << 30));
    for (int at = 1; at + 1 < argc; at += 2) {
        size_t step = 0;
        while (strcmp(argv[at], STEPS[step].name) != 0)
            step++;
        STEPS[step].run(strtol(argv[at + 1], NULL, 10));
    }
    return 0;
}

/* Uses the driver's other ways to copy and to pin, with the layouts of its header where there is
 * one. Each copy has a size of its own, a power of two. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_HEADER
#include <cuda.h>
#else
typedef uintptr_t CUdeviceptr, CUmemGenericAllocationHandle;
typedef void *CUcontext;
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_UNIFIED = 4 };
enum { CU_MEM_LOCATION_TYPE_DEVICE = 1, CU_MEM_LOCATION_TYPE_HOST_NUMA = 3 };
enum { CU_MEM_ALLOCATION_TYPE_PINNED = 1, CU_MEMCPY_SRC_ACCESS_ORDER_STREAM = 1 };
// clang-format off
#define SIDE(s) int s##MemoryType; void *s##Host; CUdeviceptr s##Device; void *s##Array;
typedef struct {
    size_t from[2]; SIDE(src) size_t srcPitch, to[2]; SIDE(dst) size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;
typedef struct {
    size_t from[4]; SIDE(src) size_t none, srcPitch, srcHeight, to[4];
    SIDE(dst) size_t nothing, dstPitch, dstHeight, WidthInBytes, Height, Depth;
} CUDA_MEMCPY3D;
typedef struct { int type, handles; struct { int type, id; } location; } CUmemAllocationProp;
typedef struct { int srcAccessOrder; } CUmemcpyAttributes;
int cuInit(), cuMemHostAlloc(), cuMemcpy2DUnaligned_v2(), cuMemcpy3D_v2(), cuMemcpyBatchAsync_v2(),
    cuMemCreate(), cuMemMap(), cuMemUnmap(), cuMemRelease(), cuCtxSynchronize();
// clang-format on
#define cuMemcpy2DUnaligned cuMemcpy2DUnaligned_v2
#define cuMemcpy3D cuMemcpy3D_v2
#define cuMemcpyBatchAsync cuMemcpyBatchAsync_v2
#endif

#define CHECK(call) ((call) ? exit(__LINE__) : (void)0)
#define UNIT ((size_t)2 << 20)

static CUdeviceptr device = 1UL << 60;
static CUdeviceptr reserved = 1UL << 59;
static void *stream;

static void start(void)
{
    CHECK(cuInit(0));
#ifdef WITH_HEADER
    CUcontext context;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
          cuMemAlloc(&device, UNIT) || cuMemAddressReserve(&reserved, 8 * UNIT, 0, 0, 0) ||
          cuStreamCreate((CUstream *)&stream, 0));
#endif
}

static void copy(void)
{
    void *pinned;
    void *pageable = calloc(1, UNIT);
    CHECK(cuMemHostAlloc(&pinned, UNIT, 0));
    CUDA_MEMCPY2D flat = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = pinned,
                          .srcPitch = 64,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = device,
                          .dstPitch = 64,
                          .WidthInBytes = 32,
                          .Height = 2};
    CHECK(cuMemcpy2DUnaligned(&flat));
    CUDA_MEMCPY3D deep = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = device,
                          .srcPitch = 32,
                          .srcHeight = 2,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (CUdeviceptr)pageable,
                          .dstPitch = 32,
                          .dstHeight = 2,
                          .WidthInBytes = 32,
                          .Height = 2,
                          .Depth = 2};
    CHECK(cuMemcpy3D(&deep));
    CUdeviceptr to[] = {device, (CUdeviceptr)pinned + 4096, device + 8192};
    CUdeviceptr from[] = {(CUdeviceptr)pinned, device + 4096, device + 16384};
    size_t sizes[] = {256, 512, 1024};
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(cuMemcpyBatchAsync(to, from, sizes, (size_t)3, &attributes, &(size_t){0}, (size_t)1,
                             stream));
    CHECK(cuCtxSynchronize());
    free(pageable);
}

static CUmemGenericAllocationHandle create(size_t bytes, int location)
{
    CUmemAllocationProp properties;
    memset(&properties, 0, sizeof properties);
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = location;
    CUmemGenericAllocationHandle handle;
    CHECK(cuMemCreate(&handle, bytes, &properties, 0ULL));
    CHECK(cuMemMap(reserved, bytes, (size_t)0, handle, 0ULL));
    return handle;
}

int main(void)
{
    start();
    copy();
    CUmemGenericAllocationHandle handle = create(8 * UNIT, CU_MEM_LOCATION_TYPE_DEVICE);
    CHECK(cuMemUnmap(reserved, 8 * UNIT) || cuMemRelease(handle));
    handle = create(2 * UNIT, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    CHECK(cuMemUnmap(reserved, 2 * UNIT) || cuMemRelease(handle));
    handle = create(4 * UNIT, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    CHECK(cuMemRelease(handle) || cuMemUnmap(reserved, 4 * UNIT));
    return 0;
}

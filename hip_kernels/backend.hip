/* The back end for HIP, CUDA and the host. It is written in what C and C++ have in common, so that
 * the host's build needs only a C compiler and runs these very lines. */
#include "hip_kernels/backend.h"

#include "hip_kernels/convolve.h"
#include "hip_kernels/decode.h"
#include "hip_kernels/points.h"
#include "hip_kernels/resize.h"
#include "hip_kernels/statistics.h"
#include "hip_kernels/stencils.h"
#include "hip_kernels/warp.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

struct mark {
    hipEvent_t event;
    enum gpu_kernel kernel; /* that ends at it, if one does */
};

struct gpu_lane {
    int device;
    hipStream_t stream;
    uint8_t *memory;
    /* Of the order in hand. Events are kept for the next. */
    bool times_stages;
    int mark_count, mark_capacity;
    struct mark *marks;
};

#define KERNEL_ADDRESS(number, function) (const void *)(function),
static const void *const kernel_addresses[GPU_KERNEL_COUNT] = {GPU_KERNELS(KERNEL_ADDRESS)};

#define ALLOCATE "allocate device memory (accelerator_memory_mib says how much)"

static bool failed(hipError_t status, const char *action, struct prong_error *err)
{
    if (status == hipSuccess)
        return false;
    err->bad_image = false;
    snprintf(err->text, sizeof err->text, "%s: cannot %s: %s", RUNTIME_NAME, action,
             hipGetErrorString(status));
    return true;
}

static int list_devices(struct gpu_device devices[GPU_MOST_DEVICES], struct prong_error *err)
{
    int count = 0;
    hipError_t status = hipGetDeviceCount(&count);
    if (failed(status == hipSuccess && count == 0 ? hipErrorNoDevice : status, "find a device",
               err))
        return -1;
    count = MIN(count, (int)GPU_MOST_DEVICES);
    for (int i = 0; i < count; i++) {
        struct gpu_device *device = &devices[i];
        hipDeviceProp_t properties;
        if (failed(hipGetDeviceProperties(&properties, i), "describe a device", err) ||
            failed(hipDeviceGetPCIBusId(device->bus_id, sizeof device->bus_id, i),
                   "locate a device", err))
            return -1;
        snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof device->name - 1,
                 properties.name);
        for (char *letter = device->bus_id; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    }
    return count;
}

static void *pin(int device, size_t bytes, struct prong_error *err)
{
    void *memory = NULL;
    if (failed(hipSetDevice(device), "use the device", err) ||
        failed(hipHostMalloc(&memory, bytes, hipHostMallocDefault), "pin host memory", err))
        return NULL;
    return memory;
}

static void unpin(void *memory)
{
    if (memory)
        (void)hipHostFree(memory);
}

static void constants_destroy(int device, void *constants)
{
    if (!constants)
        return;
    (void)hipSetDevice(device);
    (void)hipFree(constants);
}

/* A copy from pageable memory may return early, and the lanes' streams would not wait for it. */
static void *constants_create(int device, const void *from, size_t bytes, struct prong_error *err)
{
    void *constants = NULL;
    if (failed(hipSetDevice(device), "use the device", err) ||
        failed(hipMalloc(&constants, bytes), ALLOCATE, err) ||
        failed(hipMemcpy(constants, from, bytes, hipMemcpyHostToDevice), "upload tables", err) ||
        failed(hipDeviceSynchronize(), "upload tables", err)) {
        constants_destroy(device, constants);
        return NULL;
    }
    return constants;
}

static hipError_t launch_kernel(struct gpu_lane *lane, const void *constants,
                                const struct gpu_launch *launch)
{
    struct grid grid = {lane->memory, (const uint8_t *)constants, launch->jobs, launch->job_count};
    void *arguments[] = {&grid};
    dim3 blocks = {launch->blocks, 1, 1}, threads = {GPU_BLOCK_THREADS, 1, 1};
    return hipLaunchKernel(kernel_addresses[launch->kernel], blocks, threads, arguments, 0,
                           lane->stream);
}

/* Runs each kernel on a job of no threads. That finds a build for another architecture at once, and
 * has the runtime load the code before the first batch. */
static hipError_t try_kernels(struct gpu_lane *lane)
{
    hipError_t status = hipMemsetAsync(lane->memory, 0, sizeof(struct gpu_job), lane->stream);
    for (int kernel = 0; kernel < GPU_KERNEL_COUNT && status == hipSuccess; kernel++) {
        struct gpu_launch launch = {(enum gpu_kernel)kernel, 0, 1, 1};
        status = launch_kernel(lane, NULL, &launch);
    }
    return status == hipSuccess ? hipStreamSynchronize(lane->stream) : status;
}

static void lane_destroy(struct gpu_lane *lane)
{
    if (!lane)
        return;
    (void)hipSetDevice(lane->device);
    if (lane->stream) {
        (void)hipStreamSynchronize(lane->stream);
        (void)hipStreamDestroy(lane->stream);
    }
    for (int i = 0; i < lane->mark_capacity && lane->marks[i].event; i++)
        (void)hipEventDestroy(lane->marks[i].event);
    free(lane->marks);
    (void)hipFree(lane->memory);
    free(lane);
}

static struct gpu_lane *lane_create(int device, size_t bytes, struct prong_error *err)
{
    struct gpu_lane *lane = (struct gpu_lane *)calloc(1, sizeof *lane);
    if (!lane) {
        failed(hipErrorOutOfMemory, "make a lane", err);
        return NULL;
    }
    lane->device = device;
    if (failed(hipSetDevice(device), "use the device", err) ||
        failed(hipStreamCreateWithFlags(&lane->stream, hipStreamNonBlocking), "make a stream",
               err) ||
        failed(hipMalloc((void **)&lane->memory, bytes), ALLOCATE, err) ||
        failed(try_kernels(lane), "run the kernels (were they built for this device?)", err)) {
        lane_destroy(lane);
        return NULL;
    }
    return lane;
}

static hipError_t reserve_marks(struct gpu_lane *lane, int count)
{
    if (count <= lane->mark_capacity)
        return hipSuccess;
    struct mark *marks = (struct mark *)realloc(lane->marks, (size_t)count * sizeof *marks);
    if (!marks)
        return hipErrorOutOfMemory;
    for (lane->marks = marks; lane->mark_capacity < count; lane->mark_capacity++)
        marks[lane->mark_capacity].event = NULL;
    return hipSuccess;
}

/* A thread that waits for one of these events sleeps, and leaves its core to the others. */
static hipError_t mark(struct gpu_lane *lane)
{
    hipEvent_t *event = &lane->marks[lane->mark_count++].event;
    hipError_t status = *event ? hipSuccess : hipEventCreateWithFlags(event, hipEventBlockingSync);
    return status == hipSuccess ? hipEventRecord(*event, lane->stream) : status;
}

static hipError_t mark_stage(struct gpu_lane *lane)
{
    return lane->times_stages ? mark(lane) : hipSuccess;
}

static int submit(struct gpu_lane *lane, const struct gpu_order *order, struct prong_error *err)
{
    lane->times_stages = order->times_stages;
    lane->mark_count = 0;
    /* The start, the upload, the launches and the download. */
    if (failed(reserve_marks(lane, order->launch_count + 3), "start a batch", err) ||
        failed(hipSetDevice(lane->device), "use the device", err) ||
        failed(mark(lane), "start a batch", err) ||
        failed(hipMemcpyAsync(lane->memory, order->upload, order->upload_bytes,
                              hipMemcpyHostToDevice, lane->stream),
               "upload a batch", err) ||
        failed(mark_stage(lane), "time an upload", err))
        return -1;
    for (int i = 0; i < order->launch_count; i++) {
        lane->marks[lane->mark_count].kernel = order->launches[i].kernel;
        if (failed(launch_kernel(lane, order->constants, &order->launches[i]), "launch a kernel",
                   err) ||
            failed(mark_stage(lane), "time a kernel", err))
            return -1;
    }
    if (failed(hipMemcpyAsync(order->download, lane->memory + order->download_from,
                              order->download_bytes, hipMemcpyDeviceToHost, lane->stream),
               "download a batch", err) ||
        failed(mark(lane), "end a batch", err))
        return -1;
    return 0;
}

static bool is_running(struct gpu_lane *lane)
{
    return hipEventQuery(lane->marks[lane->mark_count - 1].event) == hipErrorNotReady;
}

static int finish(struct gpu_lane *lane, struct gpu_seconds *seconds, struct prong_error *err)
{
    int last = lane->mark_count - 1;
    if (failed(hipEventSynchronize(lane->marks[last].event), "finish a batch", err))
        return -1;
    for (int i = 1; i <= last; i++) {
        float milliseconds = 0;
        if (failed(
                hipEventElapsedTime(&milliseconds, lane->marks[i - 1].event, lane->marks[i].event),
                "time a batch", err))
            return -1;
        double *stage = i == 1      ? &seconds->upload
                        : i == last ? &seconds->download
                                    : &seconds->kernel[lane->marks[i].kernel];
        if (lane->times_stages)
            *stage += milliseconds * 1e-3;
        seconds->total += milliseconds * 1e-3;
    }
    return 0;
}

const struct gpu_backend *prong_gpu_backend(void)
{
    static const struct gpu_backend backend = {
        GPU_BACKEND_VERSION, RUNTIME_NAME, list_devices, pin,    unpin,      constants_create,
        constants_destroy,   lane_create,  lane_destroy, submit, is_running, finish};
    return &backend;
}

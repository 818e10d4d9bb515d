/* The back end for HIP, CUDA and the host. It is written in the common subset of C and C++, so that
 * the emulation on the host needs only a C compiler and runs the same code. */
#include "hip_kernels/backend.h"

#include "hip_kernels/arrays.h"
#include "hip_kernels/convolve.h"
#include "hip_kernels/decode.h"
#include "hip_kernels/devices.h"
#include "hip_kernels/points.h"
#include "hip_kernels/records.h"
#include "hip_kernels/resize.h"
#include "hip_kernels/statistics.h"
#include "hip_kernels/stencils.h"
#include "hip_kernels/tensor_stages.h"
#include "hip_kernels/warp.h"

#include <prong_backend_build.h>
#include <stdio.h>
#include <stdlib.h>

struct timestamp {
    hipEvent_t event;
    enum gpu_kernel kernel; /* the kernel that ends at this event, if any */
};

struct gpu_stream {
    int device;
    hipStream_t handle;
    uint8_t *memory;
    /* Of the command list in flight. The events are reused for the next. */
    bool times_stages;
    const uint32_t *damage_flag;
    int timestamp_count, timestamp_capacity;
    struct timestamp *timestamps;
};

struct gpu_fence {
    int device;
    hipEvent_t event;
};

#define KERNEL_ADDRESS(number, function) (const void *)(function),
static const void *const kernel_addresses[GPU_KERNEL_COUNT] = {GPU_KERNELS(KERNEL_ADDRESS)};

#ifdef PRONG_HIP_KERNELS_HIP_ON_HOST_H
static enum gpu_kernel host_kernel_number(const void *kernel)
{
    int number = 0;
    while (kernel_addresses[number] != kernel)
        number++;
    return (enum gpu_kernel)number;
}
#endif

#define ALLOCATE "allocate device memory (accelerator_memory_mib says how much)"

static int refuse(const char *text, struct prong_error *err)
{
    err->code = PRONG_ERROR_ARGUMENT;
    snprintf(err->text, sizeof err->text, "%s: %s", RUNTIME_NAME, text);
    return -1;
}

/* In the default mode, waiting for an event would spoil a graph that the trainer is capturing. */
static hipError_t use_device(int device)
{
    hipError_t status = hipSetDevice(device);
#if !defined(__HIPCC__) || HIP_VERSION >= 50200000
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    if (status == hipSuccess)
        (void)hipThreadExchangeStreamCaptureMode(&mode);
#endif
    return status;
}

static void *pin(int device, size_t bytes, struct prong_error *err)
{
    void *memory = NULL;
    if (failed(use_device(device), "use the device", err) ||
        failed(hipHostMalloc(&memory, bytes, hipHostMallocDefault), "pin host memory", err))
        return NULL;
    return memory;
}

static void unpin(void *memory)
{
    if (memory)
        (void)hipHostFree(memory);
}

/* The runtime keeps a thread's last error, where the next call that looks would find it. */
static void forget_error(void)
{
    (void)hipGetLastError();
}

static void unregister_memory(int device, void *memory)
{
    if (memory && (use_device(device) != hipSuccess || hipHostUnregister(memory) != hipSuccess))
        forget_error();
}

static void *register_memory(int device, void *memory, size_t bytes, bool is_read_only,
                             struct prong_error *err)
{
    const char *action = "register host memory";
    unsigned flags = hipHostRegisterMapped | (is_read_only ? hipHostRegisterReadOnly : 0);
    void *on_device = NULL;
    if (!failed(use_device(device), "use the device", err) &&
        !failed(hipHostRegister(memory, bytes, flags), action, err)) {
        if (!failed(hipHostGetDevicePointer(&on_device, memory, 0), action, err))
            return on_device;
        unregister_memory(device, memory);
    }
    forget_error();
    return NULL;
}

static int measure_memory(int device, size_t *free_bytes, size_t *total, struct prong_error *err)
{
    return failed(use_device(device), "use the device", err) ||
                   failed(hipMemGetInfo(free_bytes, total), "measure the device's memory", err)
               ? -1
               : 0;
}

static void constants_destroy(int device, void *constants)
{
    if (!constants)
        return;
    (void)use_device(device);
    (void)hipFree(constants);
}

/* A plain hipMemcpy would use the default stream, and so wait for a trainer's kernels. */
static hipError_t upload_constants(void *to, const void *from, size_t bytes)
{
    hipStream_t stream;
    hipError_t status = hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
    if (status != hipSuccess)
        return status;
    status = hipMemcpyWithStream(to, from, bytes, hipMemcpyHostToDevice, stream);
    hipError_t ended = hipStreamSynchronize(stream);
    (void)hipStreamDestroy(stream);
    return status == hipSuccess ? ended : status;
}

static void *constants_create(int device, const void *from, size_t bytes, struct prong_error *err)
{
    void *constants = NULL;
    if (failed(use_device(device), "use the device", err) ||
        failed(hipMalloc(&constants, bytes), ALLOCATE, err) ||
        (from && failed(upload_constants(constants, from, bytes), "upload tables", err))) {
        constants_destroy(device, constants);
        forget_error();
        return NULL;
    }
    return constants;
}

static hipError_t launch_kernel(struct gpu_stream *stream, const void *constants, uint8_t *samples,
                                const struct gpu_launch *launch)
{
    struct grid grid = {.memory = stream->memory,
                        .samples = samples,
                        .constants = (const uint8_t *)constants,
                        .tasks = launch->tasks,
                        .task_count = launch->task_count};
    void *arguments[] = {&grid};
    dim3 blocks = {launch->blocks, 1, 1}, threads = {GPU_BLOCK_THREADS, 1, 1};
    return hipLaunchKernel(kernel_addresses[launch->kernel], blocks, threads, arguments, 0,
                           stream->handle);
}

/* Runs each kernel on a task of no threads. That detects code that the driver cannot load at
 * once, and makes the runtime load the code before the first batch. */
static hipError_t try_kernels(struct gpu_stream *stream)
{
    hipError_t status = hipMemsetAsync(stream->memory, 0, sizeof(struct gpu_task), stream->handle);
    for (int kernel = 0; kernel < GPU_KERNEL_COUNT && status == hipSuccess; kernel++) {
        struct gpu_launch launch = {
            .kernel = (enum gpu_kernel)kernel, .tasks = 0, .task_count = 1, .blocks = 1};
        status = launch_kernel(stream, NULL, NULL, &launch);
    }
    return status == hipSuccess ? hipStreamSynchronize(stream->handle) : status;
}

static void drain(struct gpu_stream *stream)
{
    (void)use_device(stream->device);
    (void)hipStreamSynchronize(stream->handle);
}

static void stream_destroy(struct gpu_stream *stream)
{
    if (!stream)
        return;
    (void)use_device(stream->device);
    if (stream->handle) {
        (void)hipStreamSynchronize(stream->handle);
        (void)hipStreamDestroy(stream->handle);
    }
    for (int i = 0; i < stream->timestamp_capacity && stream->timestamps[i].event; i++)
        (void)hipEventDestroy(stream->timestamps[i].event);
    free(stream->timestamps);
    (void)hipFree(stream->memory);
    free(stream);
}

static struct gpu_stream *stream_create(int device, size_t bytes, struct prong_error *err)
{
    struct gpu_stream *stream = (struct gpu_stream *)calloc(1, sizeof *stream);
    if (!stream) {
        failed(hipErrorOutOfMemory, "make a stream", err);
        return NULL;
    }
    stream->device = device;
    if (failed(use_device(device), "use the device", err) ||
        failed(hipStreamCreateWithFlags(&stream->handle, hipStreamNonBlocking), "make a stream",
               err) ||
        (bytes && (failed(hipMalloc((void **)&stream->memory, bytes), ALLOCATE, err) ||
                   failed(try_kernels(stream), "run the kernels", err)))) {
        stream_destroy(stream);
        return NULL;
    }
    return stream;
}

static hipError_t reserve_timestamps(struct gpu_stream *stream, int count)
{
    if (count <= stream->timestamp_capacity)
        return hipSuccess;
    struct timestamp *timestamps =
        (struct timestamp *)realloc(stream->timestamps, (size_t)count * sizeof *timestamps);
    if (!timestamps)
        return hipErrorOutOfMemory;
    for (stream->timestamps = timestamps; stream->timestamp_capacity < count;
         stream->timestamp_capacity++)
        timestamps[stream->timestamp_capacity].event = NULL;
    return hipSuccess;
}

/* A thread that waits for one of these events sleeps, and leaves its core to the others. */
static hipError_t record_timestamp(struct gpu_stream *stream)
{
    hipEvent_t *event = &stream->timestamps[stream->timestamp_count++].event;
    hipError_t status = *event ? hipSuccess : hipEventCreateWithFlags(event, hipEventBlockingSync);
    return status == hipSuccess ? hipEventRecord(*event, stream->handle) : status;
}

static hipError_t record_stage_timestamp(struct gpu_stream *stream)
{
    return stream->times_stages ? record_timestamp(stream) : hipSuccess;
}

static hipError_t wait_for_fence(struct gpu_stream *stream, const struct gpu_fence *fence)
{
    return fence ? hipStreamWaitEvent(stream->handle, fence->event, 0) : hipSuccess;
}

static int submit(struct gpu_stream *stream, const struct gpu_command_list *commands,
                  struct prong_error *err)
{
    uint8_t *samples =
        commands->destination ? commands->destination : stream->memory + commands->samples_offset;
    stream->times_stages = commands->times_stages;
    stream->damage_flag = commands->damage_flag;
    stream->timestamp_count = 0;
    /* One timestamp at the start, and one each after the upload, every launch and the download. */
    if (failed(reserve_timestamps(stream, commands->launch_count + 3), "start a batch", err) ||
        failed(use_device(stream->device), "use the device", err) ||
        failed(record_timestamp(stream), "start a batch", err) ||
        failed(hipMemcpyAsync(stream->memory, commands->upload, commands->upload_bytes,
                              hipMemcpyHostToDevice, stream->handle),
               "upload a batch", err) ||
        failed(record_stage_timestamp(stream), "time an upload", err) ||
        failed(wait_for_fence(stream, commands->after), "wait for the caller's stream", err))
        return -1;
    for (int i = 0; i < commands->launch_count; i++) {
        stream->timestamps[stream->timestamp_count].kernel = commands->launches[i].kernel;
        if (failed(launch_kernel(stream, commands->constants, samples, &commands->launches[i]),
                   "launch a kernel", err) ||
            failed(record_stage_timestamp(stream), "time a kernel", err))
            return -1;
    }
    if ((commands->download_bytes &&
         failed(hipMemcpyAsync(commands->download, samples, commands->download_bytes,
                               hipMemcpyDeviceToHost, stream->handle),
                "download a batch", err)) ||
        (commands->damage_flag &&
         failed(hipMemcpyAsync(commands->damage_flag, stream->memory + GPU_DAMAGE_FLAG,
                               sizeof *commands->damage_flag, hipMemcpyDeviceToHost,
                               stream->handle),
                "download a batch", err)) ||
        failed(record_timestamp(stream), "end a batch", err))
        return -1;
    return 0;
}

static bool is_running(struct gpu_stream *stream)
{
    return hipEventQuery(stream->timestamps[stream->timestamp_count - 1].event) == hipErrorNotReady;
}

static int finish(struct gpu_stream *stream, struct gpu_seconds *seconds, struct prong_error *err)
{
    int last = stream->timestamp_count - 1;
    if (failed(hipEventSynchronize(stream->timestamps[last].event), "finish a batch", err))
        return -1;
    if (stream->damage_flag && *stream->damage_flag) {
        err->code = PRONG_ERROR_ACCELERATOR;
        snprintf(err->text, sizeof err->text,
                 "%s: the tiles that it read from the pack fail their checks", RUNTIME_NAME);
        return -1;
    }
    for (int i = 1; i <= last; i++) {
        float milliseconds = 0;
        if (failed(hipEventElapsedTime(&milliseconds, stream->timestamps[i - 1].event,
                                       stream->timestamps[i].event),
                   "time a batch", err))
            return -1;
        double *stage = i == 1      ? &seconds->upload
                        : i == last ? &seconds->download
                                    : &seconds->kernel[stream->timestamps[i].kernel];
        if (stream->times_stages)
            *stage += milliseconds * 1e-3;
        seconds->total += milliseconds * 1e-3;
    }
    return 0;
}

static int copy_and_wait(struct gpu_stream *stream, const struct gpu_copy *copy,
                         struct prong_error *err)
{
    const char *action = copy->is_upload ? "upload samples" : "download a sample";
    hipMemcpyKind direction = copy->is_upload ? hipMemcpyHostToDevice : hipMemcpyDeviceToHost;
    stream->timestamp_count = 0;
    if (failed(reserve_timestamps(stream, 1), action, err) ||
        failed(use_device(stream->device), "use the device", err) ||
        failed(wait_for_fence(stream, copy->after), "wait for the caller's stream", err) ||
        failed(hipMemcpyAsync(copy->to, copy->from, copy->bytes, direction, stream->handle), action,
               err) ||
        failed(record_timestamp(stream), action, err) ||
        failed(hipEventSynchronize(stream->timestamps->event), action, err)) {
        drain(stream);
        return -1;
    }
    return 0;
}

/* For memory that it does not know, CUDA gives no device pointer, and HIP may give an error. */
static int check_address(int device, const void *address, struct prong_error *err)
{
    hipPointerAttribute_t attributes;
    if (failed(use_device(device), "use the device", err))
        return -1;
    hipError_t status = hipPointerGetAttributes(&attributes, address);
    if (status != hipErrorInvalidValue && failed(status, "look up the destination", err))
        return -1;
    if (status != hipSuccess || !attributes.devicePointer || attributes.device != device)
        return refuse("the destination is not memory of the engine's GPU", err);
    return 0;
}

static void fence_destroy(struct gpu_fence *fence)
{
    if (fence && fence->event) {
        (void)use_device(fence->device);
        (void)hipEventDestroy(fence->event);
    }
    free(fence);
}

static struct gpu_fence *fence_create(int device, struct prong_error *err)
{
    struct gpu_fence *fence = (struct gpu_fence *)calloc(1, sizeof *fence);
    if (!fence) {
        failed(hipErrorOutOfMemory, "make an event", err);
        return NULL;
    }
    fence->device = device;
    if (failed(use_device(device), "use the device", err) ||
        failed(hipEventCreateWithFlags(&fence->event, hipEventDisableTiming), "make an event",
               err)) {
        fence_destroy(fence);
        return NULL;
    }
    return fence;
}

static int fence_record(struct gpu_fence *fence, void *callers_stream, struct prong_error *err)
{
    /* Both vendors' handle for the per-thread default stream. Here it would mean this thread's. */
    const uintptr_t per_thread_stream = 2;
    if ((uintptr_t)callers_stream == per_thread_stream)
        return refuse("gpu_stream cannot be the per-thread default stream", err);
    if (failed(use_device(fence->device), "use the device", err))
        return -1;
    hipError_t status = hipEventRecord(fence->event, (hipStream_t)callers_stream);
    if (status == hipErrorInvalidHandle)
        return refuse("gpu_stream is not a stream of the engine's GPU", err);
    return failed(status, "record an event on gpu_stream", err) ? -1 : 0;
}

static bool fence_is_pending(const struct gpu_fence *fence)
{
    return use_device(fence->device) == hipSuccess &&
           hipEventQuery(fence->event) == hipErrorNotReady;
}

const struct gpu_backend *prong_gpu_backend(void)
{
    static const struct gpu_backend backend = {.version = GPU_BACKEND_VERSION,
                                               .name = RUNTIME_NAME,
                                               .list_devices = list_devices,
                                               .check_architecture = check_architecture,
                                               .pin = pin,
                                               .unpin = unpin,
                                               .register_memory = register_memory,
                                               .unregister_memory = unregister_memory,
                                               .measure_memory = measure_memory,
                                               .constants_create = constants_create,
                                               .constants_destroy = constants_destroy,
                                               .stream_create = stream_create,
                                               .stream_destroy = stream_destroy,
                                               .submit = submit,
                                               .is_running = is_running,
                                               .finish = finish,
                                               .drain = drain,
                                               .copy = copy_and_wait,
                                               .check_address = check_address,
                                               .fence_create = fence_create,
                                               .fence_destroy = fence_destroy,
                                               .fence_record = fence_record,
                                               .fence_is_pending = fence_is_pending};
    return &backend;
}

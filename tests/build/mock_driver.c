// A libcuda.so.1 with two GPUs of sm_89 that run nothing. It refuses work under the wrong context.
// MOCK_STUB makes it the toolkit's stub, MOCK_INTEGRATED gives the GPUs the host's memory, and
// MOCK_DRIVER is its version.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A context is its GPU's ordinal plus one. A stream, an event or a function is its context's number.
typedef uintptr_t Handle;
static _Thread_local Handle current;

static int made(Handle *out) { return (*out = current) ? 0 : 201; }
static int used(Handle handle) { return handle == current ? 0 : 201; }

int cuInit(void) { return getenv("MOCK_STUB") ? 34 : 0; }
int cuDriverGetVersion(int *out) { return *out = atoi(getenv("MOCK_DRIVER")), 0; }
int cuDeviceGetCount(int *out) { return *out = 2, 0; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, 0; }
int cuDeviceGetName(char *out) { return strcpy(out, "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t *out) { return *out = (size_t)64 << 30, 0; }
int cuMemGetInfo_v2(size_t *free) { return *free = 1 << 30, 0; }
int cuDevicePrimaryCtxRetain(Handle *out, int device) { return *out = device + 1, 0; }
int cuCtxGetCurrent(Handle *out) { return *out = current, 0; }
int cuCtxSetCurrent(Handle context) { return current = context, 0; }

int cuDeviceGetAttribute(int *out, int which) {
    *out = which == 75 ? 8 : which == 76 ? 9 : which == 115 ? 0 : which == 97 ? 99 << 10 : 1024;
    if (which == 18) *out = getenv("MOCK_INTEGRATED") != NULL;
    return 0;
}

int cuMemHostAlloc(void **out, size_t bytes) { return *out = calloc(bytes, 1), current ? 0 : 201; }
int cuMemAlloc_v2(uint64_t *out) { return *out = 1 << 20, current ? 0 : 201; }
int cuMemFree_v2(void) { return current ? 0 : 201; }
int cuMemFreeHost(void) { return current ? 0 : 201; }
int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, Handle stream) { return used(stream); }
int cuMemsetD8Async(uint64_t to, char value, size_t count, Handle stream) { return used(stream); }
int cuStreamCreateWithPriority(Handle *out) { return made(out); }
int cuStreamSynchronize(Handle stream) { return used(stream); }
int cuStreamWaitEvent(Handle stream) { return used(stream); }
int cuStreamDestroy_v2(Handle stream) { return used(stream); }
int cuEventCreate(Handle *out) { return made(out); }
int cuEventRecord(Handle event, Handle stream) { return used(stream); }
int cuEventSynchronize(Handle event) { return used(event); }
int cuEventDestroy_v2(Handle event) { return used(event); }
int cuModuleGetFunction(Handle *out) { return made(out); }
int cuFuncGetAttribute(int *out, int which) { return *out = which == 0 ? 1024 : 0, 0; }
int cuLaunchKernel(Handle function) { return used(function); }

int cuModuleLoadDataEx(Handle *out, const char *ptx) {
    int major, minor;
    sscanf(strstr(ptx, ".version"), ".version %d.%d", &major, &minor);
    return 4000 + major * 1000 + minor * 10 > atoi(getenv("MOCK_DRIVER")) ? 222 : made(out);
}

// A libcuda.so.1 with two GPUs of sm_89 that run nothing. It refuses work under the wrong context.
// MOCK_STUB makes it the toolkit's stub, MOCK_INTEGRATED gives the GPUs the host's memory, and
// MOCK_DRIVER is its version. Any two events are a millisecond apart.
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A context is its GPU's ordinal plus one. A stream, an event or a function is its context's number.
typedef uintptr_t Handle;
static _Thread_local Handle current;

// Set in the handle of a profile's gate kernel.
enum { GATE = 1 << 8 };
static uint64_t *gate_word, gate_ticket;
static char calls[1 << 12];

// Logs a call as a letter, which is a capital while the last gate is closed.
static void note(char call) {
    size_t len = strlen(calls);
    if (len + 1 == sizeof calls) return;
    calls[len] = gate_word && *gate_word < gate_ticket ? toupper(call) : call;
    calls[len + 1] = 0;
}

// Moves the log to `out`, which has room for it: g is a gate, k another kernel, c a copy, f a fill,
// e an event and w a wait by the host.
void mock_take_calls(char *out) { strcpy(out, calls), calls[0] = 0; }

// If a test sets it, it gets the first word of each launch's third parameter: 1 for the fast copy.
uint64_t *mock_verdict;

// Set in the handle of another library's stream.
enum { FOREIGN = 1 << 9, RELAXED = 2, NOT_IN_CAPTURE = 900 };
static Handle captured;
static _Thread_local int capture_mode;
static uint32_t *last_record;

// Starts a capture of that stream in the global mode, or with 0 ends it.
void mock_capture(Handle stream) { captured = stream; }
// Does as a panicking kernel would on the stream that was last set up.
void mock_panic(void) { *last_record = 1; }
static int forbidden(void) { return captured && capture_mode != RELAXED ? NOT_IN_CAPTURE : 0; }
static int allocated(void) { return current ? forbidden() : 201; }

static int made(Handle *out) { return (*out = current) ? 0 : 201; }
static int used(Handle handle) { return (handle & ~FOREIGN) == current ? 0 : 201; }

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

int cuMemHostAlloc(void **out, size_t bytes) { return *out = calloc(bytes, 1), allocated(); }
int cuMemAlloc_v2(uint64_t *out) { return *out = 1 << 20, allocated(); }
int cuMemFree_v2(void) { return current ? 0 : 201; }
int cuMemFreeHost(void) { return current ? 0 : 201; }
int cuMemsetD8Async(uint64_t to, char value, size_t count, Handle stream) { return note('f'), used(stream); }
int cuMemsetD32Async(uint64_t to, int value, size_t count, Handle stream) { return note('f'), used(stream); }
int cuStreamCreateWithPriority(Handle *out) { return made(out); }
int cuStreamSynchronize(Handle stream) { return note('w'), stream == captured ? NOT_IN_CAPTURE : forbidden() | used(stream); }
int cuCtxSynchronize(void) { return note('w'), captured ? NOT_IN_CAPTURE : 0; }
int cuStreamIsCapturing(Handle stream, int *out) { return *out = stream == captured, used(stream); }
int cuStreamWaitEvent(Handle stream) { return used(stream); }
int cuStreamDestroy_v2(Handle stream) { return used(stream); }
int cuEventCreate(Handle *out) { return made(out); }
int cuEventRecord(Handle event, Handle stream) { return note('e'), used(stream); }
int cuEventSynchronize(Handle event) { return note('w'), used(event); }
int cuEventElapsedTime(float *out, Handle start, Handle end) { return *out = 1, used(start) | used(end); }
int cuEventDestroy_v2(Handle event) { return used(event); }
int cuFuncGetAttribute(int *out, int which) { return *out = which == 0 ? 1024 : which == 4 ? 40 : 0, 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out, Handle function) { return *out = 2, used(function); }

int cuMemcpyAsync(uint64_t to, uint64_t *from, size_t bytes, Handle stream) {
    // Only a stream's context has this size.
    if (bytes == 56 && to == 1 << 20) last_record = (uint32_t *)from[1];
    return note('c'), stream == captured ? NOT_IN_CAPTURE : used(stream);
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    int old = capture_mode;
    return capture_mode = *mode, *mode = old, 0;
}

// An address below 2^32 is GPU 0's memory, and any other is pinned.
int cuPointerGetAttributes(int count, int *keys, int **values, uint64_t address) {
    return *values[0] = address >> 32 ? 1 : 2, 0;
}

int cuModuleGetFunction(Handle *out, Handle module, const char *name) {
    int result = made(out);
    if (!strcmp(name, "wait_for_host")) *out |= GATE;
    return result;
}

int cuLaunchKernel(Handle function, int gx, int gy, int gz, int bx, int by, int bz, int shared, Handle stream,
                   uint64_t **parameters) {
    if (used(function & ~GATE)) return 201;
    note(function & GATE ? 'g' : 'k');
    if (mock_verdict) *mock_verdict = *parameters[2];
    if (function & GATE) gate_word = (uint64_t *)*parameters[0], gate_ticket = *parameters[1];
    return 0;
}

int cuModuleLoadDataEx(Handle *out, const char *ptx) {
    int major, minor;
    if (forbidden()) return NOT_IN_CAPTURE;
    sscanf(strstr(ptx, ".version"), ".version %d.%d", &major, &minor);
    return 4000 + major * 1000 + minor * 10 > atoi(getenv("MOCK_DRIVER")) ? 222 : made(out);
}

#include "types.h"

#define DEVICE extern "C" __device__

DEVICE Rgb rotate(Rgb c) { return {c.g, c.b, c.r}; }
DEVICE Pair swap_pair(Pair p) { return {p.y, p.x}; }
DEVICE Mixed step_mixed(Mixed m) { return {short(m.a - 1), m.b * 2, m.c + m.a}; }
DEVICE Wide shift_wide(Rgb by, Wide w) { return {{w.v[1], w.v[2], w.v[3], w.v[0] + by.b}}; }
DEVICE Long bump_long(Long l, int at) { l.v[at] += SCALE; return l; }
DEVICE One halve_one(One one, float meters) { return {one.v / 2 + meters}; }
DEVICE float4 reverse_lanes(float4 v) { return {v.w, v.z, v.y, v.x}; }
DEVICE __half add_halves(__half a, __half b) { return a + b; }
DEVICE __int128 triple(__int128 x) { return 3 * x; }
DEVICE signed char negate(signed char x) { return -x; }
DEVICE bool is_odd(unsigned short x) { return x & 1; }

DEVICE long long widen(signed char a, unsigned char b, short c, unsigned short d, bool e, Mode mode) {
    long long sum = a + b + c + d + e;
    return mode == Add ? sum : -sum;
}

DEVICE const int* largest(const int* values, size_t len, int* index) {
    const int* best = nullptr;
    for (const int* at = values; at < values + len; at++)
        if (!best || *at > *best) best = at, *index = at - values;
    return best;
}

DEVICE unsigned from_mirror(unsigned value) {
    __shared__ unsigned values[64];
    values[threadIdx.x] = value;
    __syncthreads();
    return values[63 - threadIdx.x];
}

DEVICE void store(int* to, int value) { *to = value; }

__device__ int with_cpp_linkage(int x) { return x + 1; }

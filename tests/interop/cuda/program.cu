// Calls what export.rs exports. With the argument `panic`, it makes one of them panic.
#include <stdio.h>

#include "exports.h"

#define CHECK(condition) \
    if (!(condition)) ++*failures, printf("line %d: not %s\n", __LINE__, #condition)

__global__ void call_functions(int* failures) {
    Rgb color = rust_blend({10, 20, 30}, {1.5f, Blend::Darken, {1, 2}}, -3);
    CHECK(color.r == 12 && color.g == 27 && color.b == 3);
    int16_t values[] = {-4, 9, 2};
    CHECK(pick(values, 3, 0) == -4 && pick(values, 3, 1) == 9);
    CHECK(double_all(values, 3) == 3 && values[2] == 4 && double_all(nullptr, 0) == 0);
    Node last = {nullptr, 2.5}, first = {&last, 4};
    CHECK(total(&first) == 6.5 && total(nullptr) == 0);
    Vector4_f32 lanes = spread(__float2half(2), 0.5f);
    CHECK(lanes.x == 2 && lanes.w == 0.5f);
    Wide wide = wide_answer({{1, 2, 3, 4}}, (unsigned __int128)5 << 100);
    CHECK(wide._0[0] == 4 && wide._0[1] == 1LL << 42 && wide._0[2] == 5);
    report(-7, 1.25f, true);
}

__global__ void go_too_far() {
    int16_t values[] = {1, 2, 3};
    pick(values, 3, 5);
}

int main(int count, char**) {
    if (count > 1) {
        go_too_far<<<1, 1>>>();
        printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
        return 0;
    }
    struct Shared { int failures; uint32_t x[64], y[64]; }* shared;
    if (cudaMallocHost(&shared, sizeof *shared) != cudaSuccess) return 1;
    *shared = {};
    int* failures = &shared->failures;
    for (int i = 0; i < 64; i++) shared->x[i] = i;

    call_functions<<<1, 1>>>(failures);
    rust_mirror<<<1, 64>>>({0, 0, 7}, 3, shared->x, 64, shared->y, 64);
    clear<<<1, 32>>>(shared->x, 2);
    clear<<<1, 32>>>(nullptr, 0);
    uint32_t* pair = shared->x + 10;
    size_t len = 2;
    void* arguments[] = {&pair, &len};
    CHECK(cudaLaunchCooperativeKernel((void*)swap_blocks, 2, 1, arguments) == cudaSuccess);
    cudaError_t status = cudaDeviceSynchronize();
    CHECK(status == cudaSuccess);
    for (int i = 0; i < 64; i++) CHECK(shared->y[i] == 3 * (63 - i) + 7);
    CHECK(shared->x[1] == 0 && shared->x[2] == 2 && pair[0] == 11 && pair[1] == 10);
    printf("%d failures\n", *failures);
    return *failures;
}

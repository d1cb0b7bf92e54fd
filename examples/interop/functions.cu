// Device functions in Numba's convention: the result goes through the first parameter, and the
// return value is a status, which is 0 unless the call failed.

extern "C" __device__ int mul_f32_f32(float& product, float a, float b) {
    product = a * b;
    return 0;
}

extern "C" __device__ int sum_reduce(float& total, const float* values, int len) {
    if (len < 0) return 1;
    total = 0;
    for (int i = 0; i < len; i++) total += values[i];
    return 0;
}

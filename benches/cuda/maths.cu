// The CUDA C++ twins of benches/src/bin/maths.rs.

#include <cuda_runtime.h>

constexpr int STEPS = 64;

// Sums a function at points from x up. The second argument, if it has one, is another thread's x.
// The launcher's result is a `cudaError_t`.
#define TWIN(name, T, value)                                                                      \
    extern "C" __global__ void name##_twin(const T* __restrict__ xs, T step,                      \
                                           T* __restrict__ sums, int len) {                       \
        int i = blockIdx.x * blockDim.x + threadIdx.x;                                            \
        if (i >= len) return;                                                                     \
        T x = xs[i], y = xs[len - 1 - i], sum = 0, s, c;                                          \
        _Pragma("unroll 1") for (int n = 0; n < STEPS; n++) {                                     \
            sum += value;                                                                         \
            x += step;                                                                            \
            y += step;                                                                            \
        }                                                                                         \
        sums[i] = sum;                                                                            \
    }                                                                                             \
    extern "C" int launch_##name(const T* xs, double step, T* sums, int len, int launches) {      \
        for (int n = 0; n < launches; n++) name##_twin<<<len / 256, 256>>>(xs, step, sums, len);  \
        cudaError_t refusal = cudaGetLastError();                                                 \
        return refusal ? refusal : cudaStreamSynchronize(0);                                      \
    }

// CUDA overloads each function for both widths.
#define BOTH(name, value) TWIN(name##_f32, float, value) TWIN(name##_f64, double, value)
#define UNARY(name) BOTH(name, name(x))
#define BINARY(name) BOTH(name, name(x, y))
#define FAST(name, value) TWIN(fast_##name##_f32, float, value)

#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used

UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(erf) UNARY(erfc) UNARY(normcdf) UNARY(cbrt) UNARY(rsqrt)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod)
BOTH(sincos, (sincos(x, &s, &c), s + c))

// Not in a header, but libdevice has them.
extern "C" __device__ float __nv_powif(float, int);
extern "C" __device__ double __nv_powi(double, int);
TWIN(powi_f32, float, __nv_powif(x, int(y)))
TWIN(powi_f64, double, __nv_powi(x, int(y)))

FAST(exp, __expf(x)) FAST(log, __logf(x)) FAST(sin, __sinf(x)) FAST(tanh, __tanhf(x))
FAST(pow, __powf(x, y))

// The CUDA C++ twins of benches/src/bin/kernels: the same algorithms and launch shapes.

#include <cstddef>
#include <cstdint>
#include <initializer_list>

static cudaStream_t stream() {
    static cudaStream_t made = [] {
        cudaStream_t stream = nullptr;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        return stream;
    }();
    return made;
}

// `shape` is the grid's x and y, then the block's. The result is a `cudaError_t`.
#define EXPORT(name)                                                                              \
    extern "C" int launch_##name(const unsigned* shape, void** arguments) {                       \
        dim3 grid(shape[0], shape[1]), block(shape[2], shape[3]);                                 \
        return cudaLaunchKernel((const void*)name, grid, block, arguments, 0, stream());          \
    }

extern "C" int synchronize() { return cudaStreamSynchronize(stream()); }

#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)

#include "kernels/dense.cuh"
#include "kernels/sparse.cuh"
#include "kernels/stencils.cuh"
#include "kernels/images.cuh"
#include "kernels/particles.cuh"
#include "kernels/graphs.cuh"
#include "kernels/strings.cuh"
#include "kernels/fields.cuh"
#include "kernels/tuned.cuh"

// CUB's side of the `algorithms` benchmark.

#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

static_assert(CUB_VERSION >= 300500, "CUB must be 3.5 or later: build with scripts/build-twins");

#define TRY(call) \
    if (cudaError_t error = (call)) return error

struct Job {
    const void* inputs[2];
    void* outputs[2];
    int len;
    int repeats;
    int segments;
    int output_len;
};

// Scratch memory is sized and allocated before the clock starts, as a careful user of CUB does.
template <class Work>
static int timed(const Job& job, float* milliseconds, Work work) {
    static cudaStream_t stream;
    static cudaEvent_t start, end;
    static void* scratch;
    static size_t capacity;
    if (!stream) {
        TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        TRY(cudaEventCreate(&start));
        TRY(cudaEventCreate(&end));
    }
    size_t bytes = 0;
    TRY(work(nullptr, bytes, stream));
    if (bytes > capacity) {
        TRY(cudaFree(scratch));
        TRY(cudaMalloc(&scratch, capacity = bytes));
    }
    TRY(cudaEventRecord(start, stream));
    for (int repeat = 0; repeat < job.repeats; repeat++) TRY(work(scratch, bytes, stream));
    TRY(cudaEventRecord(end, stream));
    TRY(cudaEventSynchronize(end));
    return cudaEventElapsedTime(milliseconds, start, end);
}

// The result is a `cudaError_t`.
#define EXPORT_WITH(name, environment, function, ...)                                     \
    extern "C" int name(const Job* job, float* milliseconds) {                            \
        return timed(*job, milliseconds, [=](void* scratch, size_t& bytes, auto stream) { \
            return cub::function(scratch, bytes, __VA_ARGS__, environment(stream));       \
        });                                                                               \
    }
#define EXPORT(name, ...) EXPORT_WITH(name, cudaStream_t, __VA_ARGS__)
#define IN(type, index) static_cast<const type*>(job->inputs[index])
#define OUT(type, index) static_cast<type*>(job->outputs[index])

struct IsOdd {
    __device__ bool operator()(uint32_t x) const { return x & 1; }
};

// CUB's top-k has only this mode: any of equal keys may win, and the result is in any order.
static auto any_order(cudaStream_t stream) {
    using namespace cuda::execution;
    auto requirements = require(determinism::not_guaranteed, output_ordering::unsorted);
    return cuda::std::execution::env{cuda::stream_ref{stream}, requirements};
}

EXPORT(sum_f32, DeviceReduce::Sum, IN(float, 0), OUT(float, 0), job->len)
EXPORT(sum_u64, DeviceReduce::Sum, IN(uint64_t, 0), OUT(uint64_t, 0), job->len)
EXPORT(histogram, DeviceHistogram::HistogramEven, IN(uint8_t, 0), OUT(uint32_t, 0), 257, 0, 256, job->len)
EXPORT(scan, DeviceScan::InclusiveSum, IN(uint32_t, 0), OUT(uint32_t, 0), job->len)
EXPORT(select_odd, DeviceSelect::If, IN(uint32_t, 0), OUT(uint32_t, 0), OUT(uint64_t, 1), job->len, IsOdd{})
EXPORT(sort_keys, DeviceRadixSort::SortKeys, IN(uint32_t, 0), OUT(uint32_t, 0), job->len, 0, 32)
EXPORT(sort_pairs, DeviceRadixSort::SortPairs, IN(uint32_t, 0), OUT(uint32_t, 0), IN(uint32_t, 1),
       OUT(uint32_t, 1), job->len, 0, 32)
EXPORT_WITH(top_k_u32, any_order, DeviceTopK::MaxPairs, IN(uint32_t, 0), OUT(uint32_t, 0),
            cuda::counting_iterator<uint32_t>(0), OUT(uint32_t, 1), job->len, job->output_len)
EXPORT_WITH(top_k_f32, any_order, DeviceTopK::MaxPairs, IN(float, 0), OUT(float, 0),
            cuda::counting_iterator<uint32_t>(0), OUT(uint32_t, 1), job->len, job->output_len)
EXPORT(reduce_by_key, DeviceReduce::ReduceByKey, IN(uint32_t, 0), OUT(uint32_t, 0), IN(uint32_t, 1),
       OUT(uint32_t, 1) + 4, OUT(uint64_t, 1), cuda::std::plus<>{}, job->len)
EXPORT(inclusive_by_key, DeviceScan::InclusiveSumByKey, IN(uint32_t, 0), IN(uint32_t, 1), OUT(uint32_t, 0),
       job->len, cuda::std::equal_to<>{})
EXPORT(exclusive_by_key, DeviceScan::ExclusiveSumByKey, IN(uint32_t, 0), IN(uint32_t, 1), OUT(uint32_t, 0),
       job->len, cuda::std::equal_to<>{})
EXPORT(segmented_keys, DeviceSegmentedSort::StableSortKeys, IN(uint32_t, 0), OUT(uint32_t, 0), job->len,
       job->segments, IN(int, 1), IN(int, 1) + 1)
EXPORT(segmented_pairs, DeviceSegmentedSort::StableSortPairs, IN(uint32_t, 0), OUT(uint32_t, 0),
       IN(uint32_t, 0) + job->len, OUT(uint32_t, 1), job->len, job->segments, IN(int, 1), IN(int, 1) + 1)

// These have no target.
EXPORT(reduce_xor, DeviceReduce::Reduce, IN(uint32_t, 0), OUT(uint32_t, 0), job->len, cuda::std::bit_xor<>{}, 0u)
EXPORT(argmin, DeviceReduce::ArgMin, IN(float, 0), OUT(float, 0) + 2, OUT(int64_t, 0), job->len)
EXPORT(segmented, DeviceSegmentedReduce::Sum, IN(uint32_t, 0), OUT(uint32_t, 0), job->segments, IN(int, 1),
       IN(int, 1) + 1)
EXPORT(histogram_f32, DeviceHistogram::HistogramEven, IN(float, 0), OUT(uint32_t, 0), 257, 0.f, 1.f, job->len)
EXPORT(unique, DeviceSelect::Unique, IN(uint32_t, 0), OUT(uint32_t, 0), OUT(uint64_t, 1), job->len)
EXPORT(runs, DeviceRunLengthEncode::Encode, IN(uint32_t, 0), OUT(uint32_t, 0), OUT(uint32_t, 1) + 4,
       OUT(uint64_t, 1), job->len)
EXPORT(merge_sort, DeviceMergeSort::StableSortKeysCopy, IN(uint32_t, 0), OUT(uint32_t, 0), job->len,
       cuda::std::less<>{})

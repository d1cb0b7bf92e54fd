#define GLOBAL_INDEX (blockIdx.x * size_t{blockDim.x} + threadIdx.x)
#define GRID_SIZE (gridDim.x * size_t{blockDim.x})

__global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, size_t n) {
    size_t i = GLOBAL_INDEX;
    if (i < n) y[i] = a * x[i] + y[i];
}

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(~0u, value, distance);
    }
    return value;
}

__global__ void sum(const float4* __restrict__ x, float* total, size_t n) {
    __shared__ float partial[32];
    float mine = 0;
    for (size_t i = GLOBAL_INDEX; i < n; i += GRID_SIZE) {
        float4 v = x[i];
        mine += v.x + v.y + v.z + v.w;
    }
    unsigned t = threadIdx.x;
    mine = warp_sum(mine);
    if (t % 32 == 0) partial[t / 32] = mine;
    __syncthreads();
    if (t < 32) {
        mine = warp_sum(t < blockDim.x / 32 ? partial[t] : 0);
        if (t == 0) atomicAdd(total, mine);
    }
}

__global__ void transpose(size_t n, const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float tile[32][33];
    unsigned x = threadIdx.x, y = threadIdx.y;
    size_t left = blockIdx.x * size_t{32}, top = blockIdx.y * size_t{32};
    for (unsigned j = 0; j < 32; j += 8) tile[y + j][x] = in[(top + y + j) * n + left + x];
    __syncthreads();
    for (unsigned j = 0; j < 32; j += 8) out[(left + y + j) * n + top + x] = tile[x][y + j];
}

__global__ void stencil(size_t n, const float* __restrict__ in, float* __restrict__ out) {
    size_t x = GLOBAL_INDEX, y = blockIdx.y * size_t{blockDim.y} + threadIdx.y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        size_t i = y * n + x;
        out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
}

__global__ void histogram(const uint4* __restrict__ data, unsigned* counts, size_t n) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (size_t i = GLOBAL_INDEX; i < n; i += GRID_SIZE) {
        uint4 v = data[i];
        for (unsigned word : {v.x, v.y, v.z, v.w}) {
            for (int shift = 0; shift < 32; shift += 8) atomicAdd(&bins[word >> shift & 255], 1);
        }
    }
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

__global__ void nbody(const float4* __restrict__ bodies, float4* __restrict__ pull, size_t n) {
    __shared__ float4 tile[256];
    size_t i = GLOBAL_INDEX;
    float4 me = bodies[i], a = {};
    for (size_t start = 0; start < n; start += 256) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 256; j++) {
            float4 other = tile[j];
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
            float strength = other.w * inverse * inverse * inverse;
            a.x += dx * strength;
            a.y += dy * strength;
            a.z += dz * strength;
        }
        __syncthreads();
    }
    pull[i] = a;
}

__global__ void mandelbrot(size_t n, float left, float top, float step, float* out) {
    size_t x = GLOBAL_INDEX, y = blockIdx.y * size_t{blockDim.y} + threadIdx.y;
    float cr = left + unsigned(x) * step, ci = top + unsigned(y) * step, re = 0, im = 0;
    unsigned count = 0;
    while (count < 512 && re * re + im * im <= 4) {
        float next = re * re - im * im + cr;
        im = 2 * re * im + ci;
        re = next;
        count++;
    }
    out[y * n + x] = count;
}

__global__ void __launch_bounds__(256, 2)
    sgemm(size_t n, const float4* __restrict__ a, const float4* __restrict__ b, float4* __restrict__ c) {
    __shared__ __align__(16) float a_tile[8][128];
    __shared__ float4 b_tile[8][32];
    unsigned t = threadIdx.x, down = t / 16, across = t % 16;
    size_t row = blockIdx.y * size_t{128}, column = blockIdx.x * size_t{32}, width = n / 4;
    float sums[8][8] = {};
    for (size_t step = 0; step < n / 8; step++) {
        float4 v = a[(row + t / 2) * width + step * 2 + t % 2];
        float part[4] = {v.x, v.y, v.z, v.w};
        for (int j = 0; j < 4; j++) a_tile[t % 2 * 4 + j][t / 2] = part[j];
        b_tile[t / 32][t % 32] = b[(step * 8 + t / 32) * width + column + t % 32];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float4 p = b_tile[k][across], q = b_tile[k][across + 16];
            float from_b[8] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w};
            for (int i = 0; i < 8; i++) {
                float from_a = a_tile[k][down * 8 + i];
                for (int j = 0; j < 8; j++) sums[i][j] += from_a * from_b[j];
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++) {
        for (int half = 0; half < 2; half++) {
            float* s = &sums[i][half * 4];
            c[(row + down * 8 + i) * width + column + across + half * 16] = {s[0], s[1], s[2], s[3]};
        }
    }
}

__global__ void black_scholes(float rate, float volatility, const float* __restrict__ spot,
                              const float* __restrict__ strike, const float* __restrict__ years,
                              float2* __restrict__ prices, size_t n) {
    size_t i = GLOBAL_INDEX;
    if (i < n) {
        float s = spot[i], k = strike[i], t = years[i];
        float spread = volatility * sqrtf(t);
        float d1 = (logf(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread;
        float discounted = k * expf(-rate * t);
        float call = s * normcdff(d1) - discounted * normcdff(d1 - spread);
        prices[i] = {call, call - s + discounted};
    }
}

__device__ float uniform(uint64_t& state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (unsigned(state >> 40) + 1) * (1.0f / 16777216);
}

__global__ void monte_carlo(unsigned pairs, float drift, float volatility,
                            const uint64_t* __restrict__ seeds, float* __restrict__ payoffs, size_t n) {
    size_t i = GLOBAL_INDEX;
    if (i < n) {
        uint64_t state = seeds[i];
        float price = 1, total = 0;
        for (unsigned pair = 0; pair < pairs; pair++) {
            float radius = sqrtf(-2 * logf(uniform(state))), sine, cosine;
            sincospif(2 * uniform(state), &sine, &cosine);
            for (float normal : {radius * sine, radius * cosine}) {
                price *= expf(drift + volatility * normal);
                total += price;
            }
        }
        payoffs[i] = fmaxf(total / (2 * pairs) - 0.9f, 0);
    }
}

EXPORT(saxpy)
EXPORT(sum)
EXPORT(transpose)
EXPORT(stencil)
EXPORT(histogram)
EXPORT(nbody)
EXPORT(mandelbrot)
EXPORT(sgemm)
EXPORT(black_scholes)
EXPORT(monte_carlo)

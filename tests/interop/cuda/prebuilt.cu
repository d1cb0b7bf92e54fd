struct Rgb {
    unsigned char r, g, b;
};

extern "C" __device__ Rgb brighten(Rgb color, signed char by, float gain) {
    return {(unsigned char)(color.r + by), (unsigned char)(color.g * gain), (unsigned char)(by < 0)};
}

extern "C" __global__ void __launch_bounds__(128)
    tint(Rgb color, const unsigned* x, double gain, unsigned* y, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) y[i] += x[i] * gain + color.b;
}

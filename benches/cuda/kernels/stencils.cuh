__global__ void blur_3x3(int w, int h, IN(float) a, OUT(float) out) {
    int x = X, y = Y;
    if (x > 0 && y > 0 && x < w - 1 && y < h - 1) {
        float above = a[(y - 1) * w + x - 1] + 2 * a[(y - 1) * w + x] + a[(y - 1) * w + x + 1];
        float beside = a[y * w + x - 1] + 2 * a[y * w + x] + a[y * w + x + 1];
        float below = a[(y + 1) * w + x - 1] + 2 * a[(y + 1) * w + x] + a[(y + 1) * w + x + 1];
        out[y * w + x] = (above + 2 * beside + below) * 0.0625f;
    }
}

__global__ void heat_3d(int nx, int ny, int nz, IN(float) u, OUT(float) out) {
    int x = X, y = Y;
    if (x == 0 || y == 0 || x + 1 >= nx || y + 1 >= ny) return;
    auto at = [=](int x, int y, int z) { return (z * ny + y) * nx + x; };
    for (int z = 1; z < nz - 1; z++) {
        float around = u[at(x - 1, y, z)] + u[at(x + 1, y, z)] + u[at(x, y - 1, z)] + u[at(x, y + 1, z)] +
                       u[at(x, y, z - 1)] + u[at(x, y, z + 1)];
        out[at(x, y, z)] = 0.4f * u[at(x, y, z)] + 0.1f * around;
    }
}

__global__ void convolve(int w, int h, int r, IN(float) image, IN(float) weights, OUT(float) out) {
    int x = X, y = Y;
    if (x >= w || y >= h) return;
    float sum = 0;
    for (int dy = 0; dy <= 2 * r; dy++) {
        for (int dx = 0; dx <= 2 * r; dx++) {
            if (y + dy >= r && y + dy - r < h && x + dx >= r && x + dx - r < w) {
                sum += image[(y + dy - r) * w + x + dx - r] * weights[dy * (2 * r + 1) + dx];
            }
        }
    }
    out[y * w + x] = sum;
}

__global__ void fir(IN(float) signal, IN(float) taps, int count, OUT(float) out, int n) {
    int i = X;
    if (i < n) {
        float sum = 0;
        for (int k = 0; k < count; k++) sum += taps[k] * signal[i + count - 1 - k];
        out[i] = sum;
    }
}

__global__ void conv_layer(int channels, int side, int k, IN(float) input, IN(float) filters, OUT(float) out, int n) {
    int i = X, m = side - k + 1;
    if (i < n) {
        int x = i % m, y = i / m % m, f = i / (m * m);
        float sum = 0;
        for (int c = 0; c < channels; c++) {
            for (int p = 0; p < k; p++) {
                for (int q = 0; q < k; q++) {
                    sum += input[(c * side + y + p) * side + x + q] * filters[((f * channels + c) * k + p) * k + q];
                }
            }
        }
        out[i] = fmaxf(sum, 0);
    }
}

EXPORT(blur_3x3)
EXPORT(heat_3d)
EXPORT(convolve)
EXPORT(fir)
EXPORT(conv_layer)

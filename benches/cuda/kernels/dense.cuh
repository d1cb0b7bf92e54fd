__global__ void matmul(int n, IN(float) a, IN(float) b, OUT(float) c) {
    int j = X, i = Y;
    if (i < n && j < n) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
        c[i * n + j] = sum;
    }
}

__global__ void gemv_transposed(int rows, int columns, IN(float) a, IN(float) x, OUT(float) y) {
    int j = X;
    if (j < columns) {
        y[j] = 0;
        for (int i = 0; i < rows; i++) y[j] += a[i * columns + j] * x[i];
    }
}

__global__ void syrk(int n, int m, float alpha, IN(float) a, OUT(float) c) {
    int j = X, i = Y;
    if (i < n && j <= i) {
        for (int k = 0; k < m; k++) c[i * n + j] += alpha * a[i * m + k] * a[j * m + k];
    }
}

__global__ void softmax(int rows, int columns, IN(float) x, OUT(float) y) {
    int j = X;
    if (j >= columns) return;
    float most = -INFINITY, total = 0;
    for (int i = 0; i < rows; i++) most = fmaxf(most, x[i * columns + j]);
    for (int i = 0; i < rows; i++) total += expf(x[i * columns + j] - most);
    for (int i = 0; i < rows; i++) y[i * columns + j] = expf(x[i * columns + j] - most) / total;
}

__global__ void bias_gelu(int columns, IN(float) x, IN(float) bias, OUT(float) y, int n) {
    for (int i = X; i < n; i += gridDim.x * blockDim.x) {
        float v = x[i] + bias[i % columns];
        y[i] = 0.5f * v * (1 + tanhf(0.7978846f * (v + 0.044715f * v * v * v)));
    }
}

__global__ void permute(int channels, int height, int width, IN(float) x, OUT(float) y, int n) {
    int i = X;
    if (i < n) {
        int c = i % channels, w = i / channels % width;
        int h = i / channels / width % height, b = i / channels / width / height;
        y[i] = x[((b * channels + c) * height + h) * width + w];
    }
}

EXPORT(matmul)
EXPORT(gemv_transposed)
EXPORT(syrk)
EXPORT(softmax)
EXPORT(bias_gelu)
EXPORT(permute)

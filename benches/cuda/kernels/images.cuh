__global__ void resize(int from_w, int from_h, int w, int h, IN(float) image, OUT(float) out) {
    int x = X, y = Y;
    if (x < w && y < h) {
        float fx = float(x) * from_w / w, fy = float(y) * from_h / h;
        int x0 = fx, y0 = fy, x1 = min(x0 + 1, from_w - 1), y1 = min(y0 + 1, from_h - 1);
        float s = fx - x0, t = fy - y0;
        float top = image[y0 * from_w + x0] * (1 - s) + image[y0 * from_w + x1] * s;
        float bottom = image[y1 * from_w + x0] * (1 - s) + image[y1 * from_w + x1] * s;
        out[y * w + x] = top * (1 - t) + bottom * t;
    }
}

__global__ void dilate(int w, int h, int r, IN(uint8_t) image, OUT(uint8_t) out) {
    int x = X, y = Y;
    if (x < w && y < h) {
        int most = 0;
        for (int dy = -r; dy <= r; dy++) {
            for (int dx = -r; dx <= r; dx++) {
                int row = min(max(y + dy, 0), h - 1), column = min(max(x + dx, 0), w - 1);
                most = max(image[row * w + column], most);
            }
        }
        out[y * w + x] = most;
    }
}

__global__ void bilateral(int w, int h, int r, float sigma, IN(float) image, OUT(float) out) {
    int x = X, y = Y;
    if (x < w && y < h) {
        float centre = image[y * w + x], sum = 0, total = 0;
        for (int row = max(y - r, 0); row < min(y + r + 1, h); row++) {
            for (int column = max(x - r, 0); column < min(x + r + 1, w); column++) {
                float value = image[row * w + column], gap = value - centre;
                float dx = float(column) - float(x), dy = float(row) - float(y);
                float weight = expf(-0.1f * (dx * dx + dy * dy) - sigma * (gap * gap));
                sum += weight * value;
                total += weight;
            }
        }
        out[y * w + x] = sum / total;
    }
}

__global__ void hue(float gamma, IN(float) rgb, OUT(float) out, int n) {
    int i = X;
    if (i < n) {
        float r = powf(rgb[3 * i], gamma), g = powf(rgb[3 * i + 1], gamma), b = powf(rgb[3 * i + 2], gamma);
        out[i] = atan2f(1.7320508f * (g - b), 2 * r - g - b);
    }
}

EXPORT(resize)
EXPORT(dilate)
EXPORT(bilateral)
EXPORT(hue)

__global__ void page_rank(IN(int) starts, IN(int) sources, IN(float) rank, OUT(float) next, int n) {
    int v = X;
    if (v < n) {
        float sum = 0;
        for (int edge = starts[v]; edge < starts[v + 1]; edge++) {
            int u = sources[edge];
            sum += rank[u] / (starts[u + 1] - starts[u]);
        }
        next[v] = 0.15f + 0.85f * sum;
    }
}

__global__ void triangles(IN(int) starts, IN(int) targets, OUT(int) counts, int n) {
    int v = X;
    if (v >= n) return;
    int start = starts[v], end = starts[v + 1], count = 0;
    for (int edge = start; edge < end; edge++) {
        int u = targets[edge], i = start, j = starts[u], last = starts[u + 1];
        while (i < end && j < last) {
            int a = targets[i], b = targets[j];
            if (a == b) count++;
            if (a <= b) i++;
            if (b <= a) j++;
        }
    }
    counts[v] = count;
}

__global__ void floyd_warshall(int n, int k, IN(int) distance, OUT(int) next) {
    int j = X, i = Y;
    if (i < n && j < n) next[i * n + j] = min(distance[i * n + j], distance[i * n + k] + distance[k * n + j]);
}

__global__ void binary_search(IN(int) sorted, int len, IN(int) keys, OUT(int) found, int n) {
    int i = X;
    if (i < n) {
        int low = 0, high = len;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < keys[i]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        found[i] = low;
    }
}

EXPORT(page_rank)
EXPORT(triangles)
EXPORT(floyd_warshall)
EXPORT(binary_search)

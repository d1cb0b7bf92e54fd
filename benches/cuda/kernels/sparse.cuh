__global__ void spmv_csr(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int n) {
    int row = X;
    if (row < n) {
        float sum = 0;
        for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
        y[row] = sum;
    }
}

__global__ void spmv_ell(int per_row, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int rows) {
    int row = X;
    if (row < rows) {
        float sum = 0;
        for (int k = 0; k < per_row; k++) sum += values[k * rows + row] * x[columns[k * rows + row]];
        y[row] = sum;
    }
}

__global__ void embedding_bag(int width, IN(int) starts, IN(int) ids, IN(float) table, OUT(float) out, int bags) {
    int column = X, bag = Y;
    if (column < width && bag < bags) {
        float sum = 0;
        for (int k = starts[bag]; k < starts[bag + 1]; k++) sum += table[ids[k] * width + column];
        out[bag * width + column] = sum;
    }
}

EXPORT(spmv_csr)
EXPORT(spmv_ell)
EXPORT(embedding_bag)

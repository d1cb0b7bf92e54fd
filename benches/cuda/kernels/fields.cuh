constexpr uint64_t PRIME = 998244353;

__global__ void ntt_stage(int half, IN(unsigned) twiddles, IN(unsigned) x, OUT(unsigned) y, int n) {
    int t = X;
    if (t < n / 2) {
        int j = t % half, start = t / half * 2 * half;
        uint64_t u = x[start + j], v = uint64_t{x[start + j + half]} * twiddles[j] % PRIME;
        y[start + j] = (u + v) % PRIME;
        y[start + j + half] = (u + PRIME - v) % PRIME;
    }
}

__global__ void horner_mod(uint64_t prime, IN(unsigned) coefficients, int len, IN(unsigned) points,
                           OUT(unsigned) values, int n) {
    int i = X;
    if (i < n) {
        uint64_t value = 0;
        for (int k = len - 1; k >= 0; k--) value = (value * points[i] + coefficients[k]) % prime;
        values[i] = value;
    }
}

__global__ void reed_solomon(IN(uint8_t) factors, int count, IN(uint8_t) logs, IN(uint8_t) powers,
                             IN(uint8_t) shards, OUT(uint8_t) parity, int len) {
    int i = X;
    if (i < len) {
        uint8_t sum = 0;
        for (int shard = 0; shard < count; shard++) {
            uint8_t a = shards[shard * len + i], b = factors[shard];
            if (a != 0 && b != 0) sum ^= powers[logs[a] + logs[b]];
        }
        parity[i] = sum;
    }
}

EXPORT(ntt_stage)
EXPORT(horner_mod)
EXPORT(reed_solomon)

__global__ void prefix_match(IN(uint8_t) text, IN(uint8_t) pattern, int len, OUT(uint8_t) lengths, int n) {
    int i = X;
    if (i < n) {
        int k = 0;
        while (k < len && text[i + k] == pattern[k]) k++;
        lengths[i] = k;
    }
}

__global__ void edit_distance(int len, IN(uint8_t) words, IN(uint8_t) query, int m, OUT(int) distances, int n) {
    int w = X;
    if (w >= n) return;
    int row[65] = {};
    for (int j = 0; j <= m; j++) row[j] = j;
    for (int i = 1; i <= len; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= m; j++) {
            int cost = words[w * len + i - 1] != query[j - 1];
            int best = min(min(diagonal + cost, row[j] + 1), row[j - 1] + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    distances[w] = row[m];
}

__global__ void knapsack(int n, int capacity, IN(int) weights, int items, IN(int) values, OUT(int) best) {
    int t = X;
    if (t < n) {
        for (int item = 0; item < items; item++) {
            int weight = weights[item], value = values[item * n + t];
            for (int c = capacity; c >= weight; c--) {
                best[c * n + t] = max(best[c * n + t], best[(c - weight) * n + t] + value);
            }
        }
    }
}

__global__ void fnv_hash(int len, IN(uint8_t) records, OUT(uint64_t) hashes, int n) {
    int i = X;
    if (i < n) {
        uint64_t hash = 0xcbf29ce484222325;
        for (int k = 0; k < len; k++) hash = (hash ^ records[i * len + k]) * 0x100000001b3;
        hashes[i] = hash;
    }
}

__global__ void hash_probe(IN(unsigned) table, int len, IN(unsigned) keys, OUT(int) buckets, int n) {
    int i = X;
    if (i < n) {
        int bucket = keys[i] * 0x9e3779b1 % len;
        while (table[bucket] != 0 && table[bucket] != keys[i]) bucket = (bucket + 1) % len;
        buckets[i] = bucket;
    }
}

EXPORT(prefix_match)
EXPORT(edit_distance)
EXPORT(knapsack)
EXPORT(fnv_hash)
EXPORT(hash_probe)

struct alignas(16) Particle {
    float position[3], mass, velocity[3], age;
};

__global__ void advect(float dt, IN(Particle) before, OUT(Particle) after, int n) {
    int i = X;
    if (i < n) {
        Particle p = before[i];
        p.velocity[1] -= 9.8f * dt;
        for (int axis = 0; axis < 3; axis++) p.position[axis] += p.velocity[axis] * dt;
        p.age += dt;
        after[i] = p;
    }
}

__global__ void lennard_jones(int count, IN(int) neighbours, IN(float) xyz, OUT(float) energy, int n) {
    int i = X;
    if (i < n) {
        float sum = 0;
        for (int k = 0; k < count; k++) {
            int j = neighbours[k * n + i];
            float dx = xyz[3 * j] - xyz[3 * i];
            float dy = xyz[3 * j + 1] - xyz[3 * i + 1];
            float dz = xyz[3 * j + 2] - xyz[3 * i + 2];
            float r2 = dx * dx + dy * dy + dz * dz + 0.5f;
            if (r2 < 1.5f) {
                float inverse6 = 1 / (r2 * r2 * r2);
                sum += inverse6 * (inverse6 - 1);
            }
        }
        energy[i] = sum;
    }
}

__global__ void k_means(int dims, int k, IN(float) points, IN(float) centres, OUT(float) nearest, int n) {
    int i = X;
    if (i < n) {
        float best = INFINITY;
        for (int c = 0; c < k; c++) {
            float distance = 0;
            for (int d = 0; d < dims; d++) {
                float gap = points[i * dims + d] - centres[c * dims + d];
                distance += gap * gap;
            }
            if (distance < best) best = distance;
        }
        nearest[i] = sqrtf(best);
    }
}

__global__ void haversine(IN(double) latitude, IN(double) longitude, OUT(double) out, int n) {
    int i = X;
    if (i < n) {
        double north = sin((latitude[i + 1] - latitude[i]) / 2);
        double east = sin((longitude[i + 1] - longitude[i]) / 2);
        double a = north * north + cos(latitude[i]) * cos(latitude[i + 1]) * east * east;
        out[i] = 2 * 6371.0 * asin(sqrt(a));
    }
}

EXPORT(advect)
EXPORT(lennard_jones)
EXPORT(k_means)
EXPORT(haversine)

const unsigned BLOCK = 256;

// Thread 0 gets the sum over the block.
__device__ double sum_block(double value) {
    __shared__ double values[BLOCK];
    values[threadIdx.x] = value;
    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) values[threadIdx.x] += values[threadIdx.x + half];
    }
    return values[threadIdx.x];
}

// Leaves a part of r . r for each block.
extern "C" __global__ void descend(const double* old_rr, const double* pq, const double* q,
                                   double* r, size_t n, double* parts) {
    double alpha = *old_rr / *pq, total = 0;
    for (size_t i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) {
        r[i] -= alpha * q[i];
        total += r[i] * r[i];
    }
    total = sum_block(total);
    if (threadIdx.x == 0) parts[blockIdx.x] = total;
}

extern "C" __global__ void add_parts(const double* parts, size_t n, double* sum) {
    double total = 0;
    for (size_t i = threadIdx.x; i < n; i += BLOCK) total += parts[i];
    total = sum_block(total);
    if (threadIdx.x == 0) *sum = total;
}

extern "C" __global__ void turn(const double* old_rr, const double* rr, const double* pq,
                                const double* r, double* p, double* x, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    x[i] += *old_rr / *pq * p[i];
    p[i] = r[i] + *rr / *old_rr * p[i];
}

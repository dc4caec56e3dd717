// Each is launched with two blocks of 128 threads, and 256 elements in `x` and in `y`.
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* y)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(plain_add) { y[0] += x[INDEX]; }

KERNEL(add_across_blocks) {
    if (threadIdx.x == 0) y[1] += x[INDEX];
    __syncthreads();
}

KERNEL(add_in_shared) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    total += x[INDEX];
    __syncthreads();
    y[INDEX] = total;
}

KERNEL(last_writer_wins) { y[2] = x[INDEX]; }

KERNEL(shift_in_place) { y[INDEX] = y[(INDEX + 1) % 256]; }

KERNEL(zero_beside_atomics) {
    if (INDEX == 0) y[3] = 0;
    atomicAdd(y + 3, x[INDEX]);
}

KERNEL(bytes_in_one_word) {
    if (INDEX == 0) y[4] = 1;
    if (INDEX == 77) y[5] = ((char*)y)[18];
}

struct Triple { float values[3]; };

KERNEL(whole_structs) { *(Triple*)y = ((const Triple*)x)[INDEX % 64]; }

KERNEL(through_memcpy) { memcpy(y, x + INDEX % 64, 12); }

__device__ int calls;

KERNEL(device_variable) { calls++; }

// The rest come in pairs: right with the step that `synchronised` adds, and a race without it.
#define PAIR(name) \
    KERNEL(name) { name##_body<true>(x, y); } \
    KERNEL(name##_unordered) { name##_body<false>(x, y); }

template <bool synchronised> __device__ void reuse_body(const float* x, float* y) {
    extern __shared__ float tile[];
    float total = 0;
    for (int round = 0; round < 2; round++) {
        tile[threadIdx.x] = x[INDEX];
        __syncthreads();
        total += tile[threadIdx.x ^ 64];
        if (synchronised) __syncthreads();
    }
    y[INDEX] = total;
}
PAIR(reuse)

// Lane 2 hears from lane 0 only through lane 1. A shuffle orders no memory.
template <bool synchronised> __device__ void relay_body(const float* x, float* y) {
    if (INDEX == 0) y[0] = x[7];
    if (INDEX < 2) __syncwarp(3);
    if (INDEX == 1 || INDEX == 2) synchronised ? __syncwarp(6) : (void)__shfl_sync(6, 0, 1);
    if (INDEX == 2) y[2] = y[0];
}
PAIR(relay)

// The last block to finish adds up what the blocks left.
template <bool synchronised> __device__ void last_block_body(const float* x, float* y) {
    __shared__ bool is_last;
    unsigned* finished = (unsigned*)y + 2;
    if (threadIdx.x == 5) y[blockIdx.x] = x[INDEX];
    __syncthreads();
    if (threadIdx.x == 0) {
        if (synchronised) __threadfence();
        is_last = atomicAdd(finished, 1u) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && threadIdx.x == 100) y[3] = y[0] + y[1], *finished = 0;
}
PAIR(last_block)

template <bool synchronised> __device__ void locked_body(const float* x, float* y) {
    int* lock = (int*)y + 1;
    while (atomicCAS(lock, 0, 1) != 0) {}
    y[0] += x[INDEX];
    if (synchronised) __threadfence();
    atomicExch(lock, 0);
}
PAIR(locked)

// These have no race, or one that CUDA programs rely on.

KERNEL(same_value) { y[0] = x[9]; }

KERNEL(compare_and_swap) {
    int *largest = (int*)y, seen = *largest, mine = __float_as_int(x[INDEX]);
    while (seen < mine) seen = atomicCAS(largest, seen, mine);
}

KERNEL(volatile_flag) {
    volatile float* flag = y;
    if (*flag < x[INDEX]) *flag = x[INDEX];
}

KERNEL(neighbouring_bytes) { ((char*)y)[INDEX] = ((char*)y)[INDEX] + 1; }

KERNEL(one_thread_in_a_loop) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    for (int i = 0; i < x[20]; i++)
        if (x[INDEX] == 128 * blockIdx.x) total += i;
    __syncthreads();
    y[INDEX] = total;
}

// These leave their buffers.

KERNEL(read_past) { y[INDEX] = x[INDEX + 1]; }
KERNEL(read_before) { y[INDEX] = x[(int)INDEX - 1]; }
KERNEL(atomic_past) { atomicAdd(y + 256, 1.0f); }
KERNEL(far_away) { y[1ull << 44] = 1; }

KERNEL(shared_past) {
    __shared__ float partial[32];
    partial[threadIdx.x * 16] = x[INDEX];
    __syncthreads();
    y[INDEX] = partial[0];
}

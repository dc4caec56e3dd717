// A reduction with the brackets of host/tree.rs: leaves of LEAF items, and then pairs of neighbours.
// In each pass a block folds one subtree, and leaves one result.
//
// A function that faults returns a zero, on which `combine` might never end. So a fault stops its
// own thread at once, the block at the next barrier, and every later pass from its start.
namespace vf {

// The items that a block's threads load together, and how many of them belong to each leaf.
constexpr u32 TILE = THREADS * LOADS, WIDTH = TILE / LEAVES;
static_assert((LEAF - 1) % WIDTH == 0, "whole tiles follow a leaf's first item");

VF u32 at_most(u32 most, u64 count) { return count < most ? u32(count) : most; }

// Joins the block's `count` parts, and stores the result.
VF void finish(State& state, Out* parts, u32 count, Out* results, Out initial) {
    for (u32 step = 1; step < count; step *= 2) {
        state.fault = __syncthreads_or(state.fault);
        u32 left = 2 * step * threadIdx.x;
        for (; left + step < count && !state.fault; left += 2 * step * THREADS)
            parts[left] = combine(state, parts[left], parts[left + step]);
    }
    if (threadIdx.x != 0 || state.fault) return;
    if (gridDim.x > 1) results[blockIdx.x] = parts[0];
    else results[0] = count == 0 ? initial : combine(state, initial, parts[0]);
}

// Maps WIDTH items of each leaf, from its item `column` on, into a row of `tile`.
VF void map_tile(State& state, Items x, u64 start, u32 count, u32 column, Out (*tile)[WIDTH + 1]) {
    const auto slot = [](u32 load) { return load * THREADS + threadIdx.x; };
    const auto index = [&](u32 load) { return slot(load) / WIDTH * LEAF + column + slot(load) % WIDTH; };
    // With no branch or use between them, the loads are in flight together.
    In items[LOADS];
#pragma unroll
    for (u32 load = 0; load < LOADS; load++) items[load] = x[start + at_most(count - 1, index(load))];
#pragma unroll
    for (u32 load = 0; load < LOADS; load++)
        if (index(load) < count && !state.fault)
            tile[slot(load) / WIDTH][slot(load) % WIDTH] = term(state, items[load]);
}

// Every thread loads and maps, so that neighbours read neighbouring items. One thread for each
// leaf folds.
VF void fold_leaves(State& state, Items x, u64 n, Out* results, Out initial) {
    // The spare column puts the rows in different banks.
    __shared__ Out tile[LEAVES][WIDTH + 1];
    __shared__ Out parts[LEAVES];
    const u64 start = u64(blockIdx.x) * LEAVES * LEAF;
    const u32 count = at_most(LEAVES * LEAF, n - start), leaf = threadIdx.x;
    const u32 length = leaf * LEAF < count ? at_most(LEAF, count - leaf * LEAF) : 0;
    Out part = {};
    if (length > 0) part = term(state, x[start + leaf * LEAF]);
#pragma unroll 1
    for (u32 column = 1; column < at_most(LEAF, count); column += WIDTH) {
        map_tile(state, x, start, count, column, tile);
        state.fault = __syncthreads_or(state.fault);
        const u32 width = column < length ? at_most(WIDTH, length - column) : 0;
#pragma unroll LOADS
        for (u32 i = 0; i < width && !state.fault; i++) part = combine(state, part, tile[leaf][i]);
        __syncthreads();
    }
    if (length > 0) parts[leaf] = part;
    finish(state, parts, (count + LEAF - 1) / LEAF, results, initial);
}

VF void join_parts(State& state, const Out* x, u64 n, Out* results, Out initial) {
    __shared__ Out parts[TILE];
    const u64 start = u64(blockIdx.x) * TILE;
    const u32 count = at_most(TILE, n - start);
    Out items[LOADS];
#pragma unroll
    for (u32 load = 0; load < LOADS; load++)
        items[load] = x[start + at_most(count - 1, load * THREADS + threadIdx.x)];
#pragma unroll
    for (u32 load = 0; load < LOADS; load++) parts[load * THREADS + threadIdx.x] = items[load];
    finish(state, parts, count, results, initial);
}

}

extern "C" __global__ void __launch_bounds__(vf::THREADS) first_pass(
    const vf::A* a, const vf::B* b, vf::u64 n, vf::Out* results, vf::Out initial, vf::Bound bound,
    const vf::u8* s0, const vf::u8* s1, const vf::u8* s2, const vf::u8* s3, vf::u32* fault
) {
    vf::State state = {bound, false, {s0, s1, s2, s3}};
    vf::fold_leaves(state, {a, b}, n, results, initial);
    if (state.fault) atomicOr(fault, 1u);
}

extern "C" __global__ void __launch_bounds__(vf::THREADS) later_pass(
    const vf::Out* x, vf::u64 n, vf::Out* results, vf::Out initial, vf::Bound bound, vf::u32* fault
) {
    // Another block may be setting the flag, so it is read atomically.
    const bool faulted = fault != nullptr && threadIdx.x == 0 && atomicOr(fault, 0u) != 0;
    vf::State state = {bound, faulted};
    vf::join_parts(state, x, n, results, initial);
    if (state.fault) atomicOr(fault, 1u);
}

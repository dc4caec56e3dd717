// A stencil with a thread for each element, and a block for each tile. The windows of a tile overlap,
// so most of its loads are served by the first-level cache.
namespace vf {

enum Rule { CONSTANT, CLAMP, WRAP };

// Rust's `[[In; COLS]; ROWS]`.
typedef Bytes<ROWS * COLS * sizeof(In), alignof(In)> Window;

// The index below `len` that stands for `index`, or -1 for the constant.
VF i64 locate(u32 rule, i64 index, i64 len) {
    if (0 <= index && index < len) return index;
    if (rule == CONSTANT) return -1;
    if (rule == CLAMP) return index < 0 ? 0 : len - 1;
    // It is at most half a window outside, and a GPU has no instruction for a remainder.
#pragma unroll 1
    while (index < 0 || index >= len) index += index < 0 ? len : -len;
    return index;
}

template <class At> VF Window gather(At at) {
    Window window;
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int c = 0; c < COLS; c++) set(window, (r * COLS + c) * sizeof(In), at(r, c));
    return window;
}

VF Window window_at(const In* x, i64 rows, i64 cols, i64 top, i64 left, u32 rule, In outside) {
    if (top >= 0 && top + ROWS <= rows && left >= 0 && left + COLS <= cols)
        return gather([&](int r, int c) { return x[(left + c) * rows + top + r]; });
    i64 row[ROWS], col[COLS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) row[r] = locate(rule, top + r, rows);
#pragma unroll
    for (int c = 0; c < COLS; c++) col[c] = locate(rule, left + c, cols);
    return gather([&](int r, int c) {
        return row[r] < 0 || col[c] < 0 ? outside : x[col[c] * rows + row[r]];
    });
}

}

extern "C" __global__ void __launch_bounds__(vf::THREADS) stencil(
    const vf::In* x, vf::Out* y, vf::i64 rows, vf::i64 cols, vf::u32 rule, vf::In outside,
    vf::Bound bound, const vf::u8* s0, const vf::u8* s1, const vf::u8* s2, const vf::u8* s3,
    vf::u32* fault
) {
    vf::State state = {bound, false, {s0, s1, s2, s3}};
    // The tile's height is a power of two.
    const vf::u32 tiles_down = vf::u32((rows - 1) >> (__ffs(blockDim.x) - 1)) + 1;
    const vf::i64 row = vf::i64(blockIdx.x % tiles_down) * blockDim.x + threadIdx.x;
    const vf::i64 col = vf::i64(blockIdx.x / tiles_down) * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols) return;
    const vf::i64 top = row - vf::ROWS / 2, left = col - vf::COLS / 2;
    y[col * rows + row] = vf::apply(state, vf::window_at(x, rows, cols, top, left, rule, outside));
    if (state.fault) atomicOr(fault, 1u);
}

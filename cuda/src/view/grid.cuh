// A tile of a HaloGrid, as a kernel takes it. Coordinates count from the tile's first cell.
#ifndef VARIFLOW_GRID_CUH
#define VARIFLOW_GRID_CUH
namespace variflow {

// An absent axis has a size of one.
struct Shape {
    long long size[3], origin[3];
    long long rim_, pitch_, plane_;

    __device__ bool contains(long long x, long long y = 0, long long z = 0) const {
        return x >= 0 && x < size[0] && y >= 0 && y < size[1] && z >= 0 && z < size[2];
    }
};

// A GpuCells<T, D>.
template <typename T, int D> struct Cells : Shape {
    static constexpr int SIDES = D == 1 ? 3 : D == 2 ? 9 : 27;
    struct Source { const T* first; long long strides[3]; };

    const T* first_;
    Source sources_[SIDES];
    T constants_[SIDES];

    // A cell of the tile, or of its rim.
    __device__ T operator()(long long x, long long y = 0, long long z = 0) const {
        if (contains(x, y, z)) return first_[x + y * pitch_ + z * plane_];
        int side = enter(x, size[0]);
        if (D > 1) side += 3 * enter(y, size[1]);
        if (D > 2) side += 9 * enter(z, size[2]);
        const Source source = sources_[side];
        if (!source.first) return constants_[side];
        return source.first[x * source.strides[0] + y * source.strides[1] + z * source.strides[2]];
    }

    // Whether `at` is before, in or after the tile. It then counts from the start of that stretch.
    __device__ int enter(long long& at, long long length) const {
        if (at < 0) return at += rim_, 0;
        if (at < length) return 1;
        return at -= length, 2;
    }
};

// A GpuCellsMut<T, D>.
template <typename T, int D> struct CellsMut : Shape {
    static constexpr int SIDES = D == 1 ? 3 : D == 2 ? 9 : 27;

    T* first_;
    T* rims_[SIDES];

    // A cell of the tile.
    __device__ T operator()(long long x, long long y = 0, long long z = 0) const {
        return first_[x + y * pitch_ + z * plane_];
    }

    __device__ void set(long long x, T value) const { set(x, 0, 0, value); }

    __device__ void set(long long x, long long y, T value) const { set(x, y, 0, value); }

    // Writes a cell, and its copies that the neighbours read.
    __device__ void set(long long x, long long y, long long z, T value) const {
        first_[x + y * pitch_ + z * plane_] = value;
        if (!is_outer(x, 0) && !is_outer(y, 1) && !is_outer(z, 2)) return;
        for (int side = 0; side < SIDES; ++side) {
            long long index = 0, stride = 1;
            if (rims_[side] && is_on(side % 3, x, 0, index, stride)
                && is_on(side / 3 % 3, y, 1, index, stride) && is_on(side / 9, z, 2, index, stride))
                rims_[side][index] = value;
        }
    }

    __device__ bool is_outer(long long at, int axis) const {
        return axis < D && (at < rim_ || at >= size[axis] - rim_);
    }

    // Whether `at` is in a rim that is at the start of an axis, along it, or at its end.
    __device__ bool is_on(int where, long long at, int axis, long long& index, long long& stride) const {
        if (axis >= D) return true;
        long long length = where == 1 ? size[axis] : rim_;
        if (where == 2) at -= size[axis] - rim_;
        index += at * stride;
        stride *= length;
        return at >= 0 && at < length;
    }
};

}
#endif

//! Where a tile's cells lie in its buffer, and boxes of them. An absent axis has a length of one.

use bytemuck::Pod;

const LINE: usize = 64;

/// One of a tile's faces, edges or corners: -1, 0 or 1 along each axis.
pub type Side = [i8; 3];

/// The sides of a tile in `dimensions`, with the tile itself in the middle. The first axis is fastest.
pub(super) fn sides(dimensions: usize) -> impl Iterator<Item = Side> {
    let digit = |code: u32, axis: usize| (code / 3_u32.pow(axis as u32) % 3) as i8 - 1;
    (0..3_u32.pow(dimensions as u32)).map(move |code| {
        std::array::from_fn(|axis| {
            if axis < dimensions {
                digit(code, axis)
            } else {
                0
            }
        })
    })
}

/// `values` for all three axes.
#[inline]
pub(super) fn widen<N: Copy, const D: usize>(values: [N; D], absent: N) -> [N; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(absent))
}

/// `values` for the first `D` axes.
#[inline]
pub fn narrow<N: Copy, const D: usize>(values: [N; 3]) -> [N; D] {
    std::array::from_fn(|axis| values[axis])
}

/// Where a box of cells lies in a buffer. Along a stride of zero it repeats one cell.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// The index of its first cell.
    pub start: usize,
    /// The step along each axis.
    pub strides: [usize; 3],
}

impl Patch {
    /// All of a buffer of this size.
    pub(super) fn dense([width, height, _]: [usize; 3]) -> Self {
        let strides = [1, width, width * height];
        Self { start: 0, strides }
    }

    /// The same, from the cell `at` on, which may lie before the first.
    #[inline]
    pub(super) fn shifted(self, at: [isize; 3]) -> Self {
        let step = |start: usize, axis: usize| {
            start.wrapping_add((at[axis] as usize).wrapping_mul(self.strides[axis]))
        };
        let start = (0..3).fold(self.start, step);
        Self { start, ..self }
    }
}

/// A tile's place in its grid, and in its buffer, which has room all round it for the rim.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The grid's coordinates of its first cell.
    pub origin: [usize; 3],
    /// Its cells along each axis.
    pub size: [usize; 3],
    /// The rim's width along each axis, which is at most the size.
    pub rim: [usize; 3],
    /// Its own cells.
    pub cells: Patch,
    /// The buffer's length.
    pub(super) len: usize,
}

impl Shape {
    /// `None` if the buffer would be too long. Long rows start on a cache line.
    pub(super) fn new<T>(origin: [usize; 3], size: [usize; 3], rim: [usize; 3]) -> Option<Self> {
        let is_long = size[0].checked_mul(size_of::<T>())? >= 4 * LINE;
        let unit = match is_long && LINE.is_multiple_of(size_of::<T>()) {
            true => LINE / size_of::<T>(),
            false => 1,
        };
        let padded = |axis: usize| size[axis].checked_add(rim[axis].checked_mul(2)?);
        let pitch = padded(0)?.checked_next_multiple_of(unit)?;
        let plane = pitch.checked_mul(padded(1)?)?;
        // The rim before a row lies at the end of the pitch of the row before.
        let lead = rim[0].next_multiple_of(unit);
        let len = plane.checked_mul(padded(2)?)?.checked_add(lead)?;
        isize::try_from(len).ok()?;
        let (start, strides) = (lead + rim[1] * pitch + rim[2] * plane, [1, pitch, plane]);
        let cells = Patch { start, strides };
        Some(Self {
            origin,
            size,
            rim,
            cells,
            len,
        })
    }

    /// The number of its own cells.
    #[inline]
    pub fn count(&self) -> usize {
        self.size.iter().product()
    }

    /// The size of the rim on one side.
    #[inline]
    pub(super) fn extent(&self, side: Side) -> [usize; 3] {
        std::array::from_fn(|axis| {
            if side[axis] == 0 {
                self.size[axis]
            } else {
                self.rim[axis]
            }
        })
    }

    /// Its own cells along one side, which a neighbour reads.
    #[inline]
    pub(super) fn inside(&self, side: Side) -> Patch {
        let far = |axis: usize| (self.size[axis] - self.rim[axis]) as isize;
        self.cells.shifted(std::array::from_fn(|axis| {
            if side[axis] > 0 { far(axis) } else { 0 }
        }))
    }

    /// The room for the rim on one side.
    #[inline]
    pub(super) fn outside(&self, side: Side) -> Patch {
        self.cells
            .shifted(std::array::from_fn(|axis| match side[axis] {
                0 => 0,
                1 => self.size[axis] as isize,
                _ => -(self.rim[axis] as isize),
            }))
    }

    /// The coordinates of each row's first cell, in order.
    #[inline]
    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = [isize; 3]> + use<> {
        let ([_, height, depth], mut next) = (self.size, [0; 3]);
        (0..height * depth).map(move |_| {
            let [_, y, z] = next;
            next = if y + 1 < height as isize {
                [0, y + 1, z]
            } else {
                [0, 0, z + 1]
            };
            [0, y, z]
        })
    }

    /// Its own cells alone, out of a buffer's `bytes`.
    pub(crate) fn unpadded(&self, bytes: &[u8]) -> Vec<u8> {
        let each = bytes.len() / self.len;
        let row = |at| &bytes[self.cells.shifted(at).start * each..][..self.size[0] * each];
        self.rows().flat_map(row).copied().collect()
    }
}

/// Two boxes of one size, each in the buffer that begins at its pointer.
pub(super) struct Transfer<T> {
    pub(super) extent: [usize; 3],
    pub(super) from: (*const T, Patch),
    pub(super) to: (*mut T, Patch),
}

impl<T: Pod> Transfer<T> {
    /// # Safety
    /// The boxes lie in their buffers, apart. The first may be read, and the second written.
    #[inline]
    pub(super) unsafe fn copy(&self) {
        self.all(|from, to, len| {
            // SAFETY: the caller's promise.
            unsafe { to.copy_from_nonoverlapping(from, len) };
            true
        });
    }

    /// Whether the two boxes hold the same bytes.
    ///
    /// # Safety
    /// They lie in their buffers, and may be read.
    #[inline]
    pub(super) unsafe fn is_done(&self) -> bool {
        self.all(|from, to, len| {
            // SAFETY: the caller's promise, and `Pod` has no padding.
            let bytes = |start: *const T| unsafe {
                std::slice::from_raw_parts(start.cast::<u8>(), len * size_of::<T>())
            };
            bytes(from) == bytes(to)
        })
    }

    /// Whether `visit` holds of each contiguous run. Single cells have loops of their own, in which
    /// the length is a constant.
    #[inline(always)]
    fn all(&self, mut visit: impl FnMut(*const T, *mut T, usize) -> bool) -> bool {
        let (Self { from, to, .. }, [width, height, depth]) = (self, self.extent);
        let mut run = |x: usize, y: usize, z: usize, len| {
            let at = [x as isize, y as isize, z as isize];
            let source = from.0.wrapping_add(from.1.shifted(at).start);
            visit(source, to.0.wrapping_add(to.1.shifted(at).start), len)
        };
        (0..depth).all(|z| match (width, from.1.strides[0]) {
            (0..8, _) => (0..width).all(|x| (0..height).all(|y| run(x, y, z, 1))),
            (_, 0) => (0..height).all(|y| (0..width).all(|x| run(x, y, z, 1))),
            _ => (0..height).all(|y| run(0, y, z, width)),
        })
    }
}

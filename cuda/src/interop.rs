//! Other crates' views of a call's stream and memory. Each module is named for a version of its
//! crate, so that a later one can stand beside it.

/// cudarc 0.19's own types for a call's stream and memory, for existing cudarc code.
///
/// Each function ends the call's chance to fall back to another variant. cudarc's event tracking is
/// off in this context, so slices of your own are ordered only by the stream that they are used on.
pub mod cudarc_0_19 {
    use std::marker::PhantomData;
    use std::mem::ManuallyDrop;
    use std::sync::Arc;

    pub use cudarc;
    use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};

    use crate::gpu::Gpu;
    use crate::view::{GpuSlice, GpuSliceMut};

    /// The call's stream. Its `context()` is the device's primary context.
    ///
    /// # Safety
    /// As for [`Gpu::raw_stream`]; and the context's event tracking is left off.
    pub unsafe fn stream(gpu: &Gpu) -> &Arc<CudaStream> {
        gpu.queue().lend();
        gpu.stream().cudarc()
    }

    /// Lends `slice` to cudarc for reading.
    ///
    /// # Safety
    /// As for [`stream`], which the slice gives access to. Work that uses it is on the call's
    /// stream, or finishes before the variant returns.
    pub unsafe fn slice<'a, T>(gpu: &'a Gpu, slice: GpuSlice<'a, T>) -> Slice<'a, T> {
        // SAFETY: the stream is only named. The memory outlives `'a`, and `Slice` never frees it.
        let owned = unsafe { stream(gpu).upgrade_device_ptr(slice.address, slice.len()) };
        Slice(ManuallyDrop::new(owned), PhantomData)
    }

    /// Lends `slice` to cudarc for writing.
    ///
    /// # Safety
    /// As for [`slice()`].
    pub unsafe fn slice_mut<'a, T>(gpu: &'a Gpu, slice: GpuSliceMut<'a, T>) -> SliceMut<'a, T> {
        // SAFETY: the caller's promise is the same.
        SliceMut(unsafe { self::slice(gpu, slice.into()) })
    }

    /// A container's memory as a `CudaSlice`, to which it dereferences.
    #[derive(Debug)]
    pub struct Slice<'a, T>(ManuallyDrop<CudaSlice<T>>, PhantomData<GpuSlice<'a, T>>);

    /// A container's memory as cudarc may write it. It gives no `&mut CudaSlice`, through which
    /// the memory could be swapped out and freed.
    #[derive(Debug)]
    pub struct SliceMut<'a, T>(Slice<'a, T>);

    impl<T> std::ops::Deref for Slice<'_, T> {
        type Target = CudaSlice<T>;

        fn deref(&self) -> &CudaSlice<T> {
            &self.0
        }
    }

    impl<T> SliceMut<'_, T> {
        /// For reading.
        pub fn as_view(&self) -> CudaView<'_, T> {
            self.0.0.as_view()
        }

        /// For writing.
        pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
            self.0.0.as_view_mut()
        }
    }

    impl<T> Drop for Slice<'_, T> {
        fn drop(&mut self) {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::take(&mut self.0) }.leak();
        }
    }
}

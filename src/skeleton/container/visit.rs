//! `for_each`: one component for each flow, and the choice between them by a function's signature.

use super::variants::prelude::*;
use crate::Vector;
use crate::gpu::{GpuSlice, GpuSliceMut};
use crate::skeleton::{Mut, Ref};

/// Declares `for_each` over a container, given that container's three components.
macro_rules! choose_by_signature {
    ($(#[$($attribute:tt)*])* $container:ident) => {
        use $crate::__private::TaskComponent;
        use $crate::skeleton::{Function, Inputs};
        use $crate::{Call, Task, VariantInfo};

        $(#[$($attribute)*])*
        #[track_caller]
        pub fn for_each<F: Elemental<Input: Visit<F>>>(
            f: impl Function<Elemental = F>,
            x: Operand<'_, F>,
        ) -> Task<()> {
            F::Input::submit(f, x)
        }

        /// The component behind [`for_each()`].
        #[allow(non_camel_case_types)]
        #[derive(Debug)]
        #[non_exhaustive]
        pub struct for_each {}

        type Operand<'a, F> = <<F as Elemental>::Input as Visit<F>>::Operand<'a>;
        type Component<F> = <<F as Elemental>::Input as Visit<F>>::Component;

        impl for_each {
            /// Starts a call that can be given options, explained or verified.
            #[track_caller]
            pub fn call<'a, F: Elemental<Input: Visit<F>>>(
                f: impl Function<Elemental = F> + 'a,
                x: Operand<'a, F>,
            ) -> Call<'a, Component<F>> {
                F::Input::call(f, x)
            }

            /// The variants for `f`, with the flow that its signature gives them.
            pub fn variants<F: Elemental<Input: Visit<F>>>(
                _f: impl Function<Elemental = F>,
            ) -> &'static [VariantInfo] {
                $crate::__private::task_variants::<Component<F>>()
            }
        }

        /// The parameters of a function `F` that [`for_each()`] accepts. This trait is sealed.
        #[diagnostic::on_unimplemented(
            message = "`for_each` cannot tell a flow from the signature of `{F}`",
            note = "it takes `fn(&T)` to read, `fn() -> T` to write, or `fn(&mut T)` to do both"
        )]
        pub trait Visit<F>: Inputs + sealed::Sealed<F> {
            #[doc = concat!("`&", stringify!($container), "<T>`, or `&mut ", stringify!($container), "<T>`.")]
            type Operand<'a>;

            #[doc(hidden)]
            type Component: TaskComponent<Output = ()>;
            #[doc(hidden)]
            #[track_caller]
            fn call<'a>(
                f: impl Function<Elemental = F> + 'a,
                x: Self::Operand<'a>,
            ) -> Call<'a, Self::Component>;
            #[doc(hidden)]
            #[track_caller]
            fn submit(f: impl Function<Elemental = F>, x: Self::Operand<'_>) -> Task<()>;
        }

        mod sealed {
            pub trait Sealed<F> {}
        }

        choose_by_signature!(@flow (Ref<T>,) => (), for_each_read, $container);
        choose_by_signature!(@flow () => T, for_each_write, $container, mut);
        choose_by_signature!(@flow (Mut<T>,) => (), for_each_update, $container, mut);
    };
    (@flow $input:ty => $output:ty, $component:ident, $container:ident $(, $mutability:tt)?) => {
        impl<F: Elemental<Input = $input, Output = $output>, T: Element> sealed::Sealed<F> for $input {}

        impl<F: Elemental<Input = $input, Output = $output>, T: Element> Visit<F> for $input {
            type Operand<'a> = &'a $($mutability)? $container<T>;
            type Component = $component<F, T>;

            fn call<'a>(
                f: impl Function<Elemental = F> + 'a,
                x: Self::Operand<'a>,
            ) -> Call<'a, Self::Component> {
                $component::call(f, x)
            }

            fn submit(f: impl Function<Elemental = F>, x: Self::Operand<'_>) -> Task<()> {
                $component(f, x)
            }
        }
    };
}

pub(super) use choose_by_signature;

choose_by_signature! {
    /// Runs `f` on each element of `x`. The function's signature gives the flow:
    ///
    /// | `f` | `x` | Flow |
    /// |---|---|---|
    /// | `fn(&T)` | `&Vector<T>` | read: other copies stay valid |
    /// | `fn() -> T` | `&mut Vector<T>` | write: nothing is copied in |
    /// | `fn(&mut T)` | `&mut Vector<T>` | read and write |
    Vector
}

skeleton! {
    #[component(work = x.len())]
    pub fn for_each_read<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
    )
    where [F: Elemental<Input = (Ref<T>,), Output = ()>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::read(threads, f.0, x);
    cuda = |gpu| device::read(gpu, f, x), if fits::<F>(&[size_of::<T>()])
}

skeleton! {
    #[component(work = x.len())]
    pub fn for_each_write<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &mut Vector<T> => W &mut [T] | GW GpuSliceMut<T>,
    )
    where [F: Elemental<Input = (), Output = T>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::write(threads, f.0, x);
    cuda = |gpu| device::write(gpu, f, x), if fits::<F>(&[size_of::<T>()])
}

skeleton! {
    #[component(work = x.len())]
    pub fn for_each_update<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &mut Vector<T> => RW &mut [T] | GRW GpuSliceMut<T>,
    )
    where [F: Elemental<Input = (Mut<T>,), Output = ()>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::update(threads, f.0, x);
    cuda = |gpu| device::update(gpu, f, x), if fits::<F>(&[size_of::<T>()])
}

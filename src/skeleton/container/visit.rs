//! `for_each`: one component for each flow, and the choice between them by a function's signature.

use super::Element;
use super::device::{Elementwise, UNUSED, fits, types};
use crate::__private::TaskComponent;
use crate::gpu::{Gpu, GpuSlice, GpuSliceMut};
use crate::skeleton::{Elemental, Inputs, Mut, Ref, over};
use crate::{Call, Result, Task, VariantInfo, Vector, component, flow, variant};

/// Runs `f` on each element of `x`. The function's signature gives the flow:
///
/// | `f` | `x` | Flow |
/// |---|---|---|
/// | `fn(&T)` | `&Vector<T>` | read: other copies stay valid |
/// | `fn() -> T` | `&mut Vector<T>` | write: nothing is copied in |
/// | `fn(&mut T)` | `&mut Vector<T>` | read and write |
#[track_caller]
pub fn for_each<F: Elemental<Input: Visit<F>>>(f: F, x: Operand<'_, F>) -> Task<()> {
    for_each::call(f, x).submit()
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
    pub fn call<F: Elemental<Input: Visit<F>>>(f: F, x: Operand<'_, F>) -> Call<'_, Component<F>> {
        F::Input::call(f, x)
    }

    /// The variants for `f`, with the flow that its signature gives them.
    pub fn variants<F: Elemental<Input: Visit<F>>>(_f: F) -> &'static [VariantInfo] {
        crate::__private::task_variants::<Component<F>>()
    }
}

/// The parameters of a function `F` that [`for_each()`] accepts. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`for_each` cannot tell a flow from the signature of `{F}`",
    note = "it takes `fn(&T)` to read, `fn() -> T` to write, or `fn(&mut T)` to do both"
)]
pub trait Visit<F>: Inputs + sealed::Sealed<F> {
    /// `&Vector<T>`, or `&mut Vector<T>`.
    type Operand<'a>;

    #[doc(hidden)]
    type Component: TaskComponent<Output = ()>;
    #[doc(hidden)]
    #[track_caller]
    fn call<'a>(f: F, x: Self::Operand<'a>) -> Call<'a, Self::Component>;
}

mod sealed {
    pub trait Sealed<F> {}
}

macro_rules! flows {
    ($($input:ty => $output:ty, $component:ident, [$($mutability:tt)?];)*) => {$(
        impl<F: Elemental<Input = $input, Output = $output>, T: Element> sealed::Sealed<F> for $input {}

        impl<F: Elemental<Input = $input, Output = $output>, T: Element> Visit<F> for $input {
            type Operand<'a> = &'a $($mutability)? Vector<T>;
            type Component = $component<F, T>;

            fn call<'a>(f: F, x: Self::Operand<'a>) -> Call<'a, Self::Component> {
                $component::call(f, x)
            }
        }
    )*};
}

flows! {
    (Ref<T>,) => (), for_each_read, [];
    () => T, for_each_write, [mut];
    (Mut<T>,) => (), for_each_update, [mut];
}

#[allow(dead_code)]
#[component(work = x.len())]
pub fn for_each_read<F, T: Element>(f: F, x: &Vector<T>)
where
    F: Elemental<Input = (Ref<T>,), Output = ()>,
{
    #[variant]
    #[flow(NA, R)]
    fn serial<F, T: Element>(f: F, x: &[T])
    where
        F: Elemental<Input = (Ref<T>,), Output = ()>,
    {
        x.iter().for_each(|x| f.apply((x,)));
    }

    #[variant(parallel)]
    #[flow(NA, R)]
    fn parallel<F, T: Element>(f: F, x: &[T])
    where
        F: Elemental<Input = (Ref<T>,), Output = ()>,
    {
        over(x)
            .map(move |x| f.apply((x,)))
            .estimate(f.estimate())
            .run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits::<F>(&[size_of::<T>()]))]
    #[flow(NA, GR)]
    fn cuda<F, T: Element>(gpu: &Gpu, f: F, x: GpuSlice<T>) -> Result<()>
    where
        F: Elemental<Input = (Ref<T>,), Output = ()>,
    {
        let kernel = Elementwise {
            types: types::<T, u8, u8>,
            statement: "vf::apply(state, a[i])",
        };
        // SAFETY: the type is that of `F` and of the view.
        unsafe { kernel.launch(gpu, f, x.len(), (x, UNUSED, UNUSED)) }
    }
}

#[allow(dead_code)]
#[component(work = x.len())]
pub fn for_each_write<F, T: Element>(f: F, x: &mut Vector<T>)
where
    F: Elemental<Input = (), Output = T>,
{
    #[variant]
    #[flow(NA, W)]
    fn serial<F, T: Element>(f: F, x: &mut [T])
    where
        F: Elemental<Input = (), Output = T>,
    {
        x.iter_mut().for_each(|x| *x = f.apply(()));
    }

    #[variant(parallel)]
    #[flow(NA, W)]
    fn parallel<F, T: Element>(f: F, x: &mut [T])
    where
        F: Elemental<Input = (), Output = T>,
    {
        over(x)
            .map(move |x| *x = f.apply(()))
            .estimate(f.estimate())
            .run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits::<F>(&[size_of::<T>()]))]
    #[flow(NA, GW)]
    fn cuda<F, T: Element>(gpu: &Gpu, f: F, x: GpuSliceMut<T>) -> Result<()>
    where
        F: Elemental<Input = (), Output = T>,
    {
        let kernel = Elementwise {
            types: types::<u8, u8, T>,
            statement: "out[i] = vf::apply(state)",
        };
        // SAFETY: the type is that of `F` and of the view.
        unsafe { kernel.launch(gpu, f, x.len(), (UNUSED, UNUSED, x)) }
    }
}

#[allow(dead_code)]
#[component(work = x.len())]
pub fn for_each_update<F, T: Element>(f: F, x: &mut Vector<T>)
where
    F: Elemental<Input = (Mut<T>,), Output = ()>,
{
    #[variant]
    #[flow(NA, RW)]
    fn serial<F, T: Element>(f: F, x: &mut [T])
    where
        F: Elemental<Input = (Mut<T>,), Output = ()>,
    {
        x.iter_mut().for_each(|x| f.apply((x,)));
    }

    #[variant(parallel)]
    #[flow(NA, RW)]
    fn parallel<F, T: Element>(f: F, x: &mut [T])
    where
        F: Elemental<Input = (Mut<T>,), Output = ()>,
    {
        over(x)
            .map(move |x| f.apply((x,)))
            .estimate(f.estimate())
            .run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits::<F>(&[size_of::<T>()]))]
    #[flow(NA, GRW)]
    fn cuda<F, T: Element>(gpu: &Gpu, f: F, x: GpuSliceMut<T>) -> Result<()>
    where
        F: Elemental<Input = (Mut<T>,), Output = ()>,
    {
        let kernel = Elementwise {
            types: types::<u8, u8, T>,
            statement: "vf::apply(state, out[i])",
        };
        // SAFETY: the type is that of `F` and of the view.
        unsafe { kernel.launch(gpu, f, x.len(), (UNUSED, UNUSED, x)) }
    }
}

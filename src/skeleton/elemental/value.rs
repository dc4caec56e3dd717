//! The types that elemental functions work with, and their names in CUDA C.

use std::any::Any;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Zeroable};

use super::Emitter;

/// What an elemental function can hold: a number, `bool`, `()`, or a `Pod` struct or array.
#[diagnostic::on_unimplemented(
    message = "an elemental function cannot hold a `{Self}`",
    note = "it holds numbers, `bool`, structs that are `bytemuck::Pod`, and arrays of up to 32 numbers, structs or arrays"
)]
pub trait Value: NoUninit + Zeroable + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: NoUninit + Zeroable + Send + Sync> Value for T {}

/// Declares a set of built-in types.
macro_rules! family {
    ($name:ident, $message:literal, $($member:ty)*) => {
        #[diagnostic::on_unimplemented(
            message = $message,
            note = "an elemental function has no overloaded operators and no 128-bit arithmetic"
        )]
        pub trait $name: Value {}
        $(#[diagnostic::do_not_recommend] impl $name for $member {})*
    };
}

family!(Primitive, "`{Self}` is not a number or a `bool`", i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64 bool);
family!(Number, "`{Self}` is not a number", i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
family!(Integer, "`{Self}` is not an integer", i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
family!(Bits, "`{Self}` is not an integer or a `bool`", i8 i16 i32 i64 isize u8 u16 u32 u64 usize bool);

#[diagnostic::on_unimplemented(message = "`{Self}` is not `f32` or `f64`")]
pub trait Float: Value {
    type Bits: Value;
}

impl Float for f32 {
    type Bits = u32;
}

impl Float for f64 {
    type Bits = u64;
}

/// A value as C writes it.
pub(super) struct Literal {
    pub ty: String,
    pub text: String,
    /// For a number, the nearest `f64`.
    pub number: Option<f64>,
    pub integer: Option<i128>,
}

impl Literal {
    pub fn of<T: Value>(value: T) -> Self {
        let any: &dyn Any = &value;
        let typed = |ty: String, inside: String, number| Self {
            text: format!("{ty}({inside})"),
            ty,
            number,
            integer: None,
        };
        macro_rules! integers {
            ($letter:literal: $($ty:ty)*) => {$(
                if let Some(&integer) = any.downcast_ref::<$ty>() {
                    // C has no negative literals, and the least integer has no positive twin.
                    let sign = if (integer as i128) < 0 { "-" } else { "" };
                    let digits = format!("{sign}{}ULL", (integer as i128).unsigned_abs());
                    let ty = format!("{}{}", $letter, <$ty>::BITS);
                    return Self { integer: Some(integer as i128), ..typed(ty, digits, Some(integer as f64)) };
                }
            )*};
        }
        macro_rules! floats {
            ($($ty:ident $suffix:literal $bits:literal)*) => {$(
                if let Some(&float) = any.downcast_ref::<$ty>() {
                    let ty = stringify!($ty);
                    let text = match float.is_normal() || float == 0.0 {
                        true => format!("{float:e}{}", $suffix),
                        false => format!("bits<{ty}>({}({:#x}ULL))", $bits, float.to_bits()),
                    };
                    return typed(ty.into(), text, Some(float.into()));
                }
            )*};
        }
        integers!("i": i8 i16 i32 i64 isize);
        integers!("u": u8 u16 u32 u64 usize);
        floats!(f32 "f" "u32" f64 "" "u64");
        if let Some(truth) = any.downcast_ref::<bool>() {
            return Self {
                ty: "bool".into(),
                text: truth.to_string(),
                number: None,
                integer: None,
            };
        }
        if size_of::<T>() == 0 {
            return typed("Unit".into(), String::new(), None);
        }
        // A struct is its bytes, and a field an offset: so any layout is right, with no derive.
        let ty = format!("Bytes<{}, {}>", size_of::<T>(), align_of::<T>());
        let bytes: Vec<_> = bytemuck::bytes_of(&value)
            .iter()
            .map(u8::to_string)
            .collect();
        let (size, bytes) = (bytes.len(), bytes.join(", "));
        Self {
            text: format!("bits<{ty}>(Bytes<{size}, 1>{{{{{bytes}}}}})"),
            ty,
            number: None,
            integer: None,
        }
    }
}

/// The name of `T` in CUDA C.
pub(in crate::skeleton) fn c_type<T: Value>() -> String {
    Literal::of(T::zeroed()).ty
}

/// A variable or a constant of the C being written, or a field of one.
pub struct Var<T> {
    pub(super) id: usize,
    /// Where the field is, if it is one.
    pub(super) offset: Option<usize>,
    /// Inside an array's element: the variable that says where that starts. `offset` counts from there.
    pub(super) start: Option<usize>,
    pub(super) ty: PhantomData<T>,
}

impl<T> Clone for Var<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Var<T> {}

impl<T: Value> Var<T> {
    /// Some value of its type.
    pub fn witness(self) -> T {
        T::zeroed()
    }

    /// Tells rustc that its type is the one that `example` returns.
    pub fn is(self, _example: impl FnOnce() -> T) {}
}

/// In [`Elemental::Input`](super::Elemental::Input), a parameter of type `&T`.
#[derive(Debug)]
pub struct Ref<T>(PhantomData<T>);

/// In [`Elemental::Input`](super::Elemental::Input), a parameter of type `&mut T`.
#[derive(Debug)]
pub struct Mut<T>(PhantomData<T>);

#[diagnostic::on_unimplemented(
    message = "an elemental function cannot take a `{Self}`",
    note = "it takes numbers, `bool`, arrays of up to 32 elements, structs that are `bytemuck::Pod`, and references to them"
)]
pub trait Parameter: 'static {
    type Value: Value;
    type Passed<'a>;
    const IS_WRITTEN: bool = false;
}

#[diagnostic::do_not_recommend]
impl<T: Value> Parameter for T {
    type Value = T;
    type Passed<'a> = T;
}

impl<T: Value> Parameter for Ref<T> {
    type Value = T;
    type Passed<'a> = &'a T;
}

impl<T: Value> Parameter for Mut<T> {
    type Value = T;
    type Passed<'a> = &'a mut T;
    const IS_WRITTEN: bool = true;
}

/// The parameters of an elemental function: a tuple of up to eight. This trait is sealed.
pub trait Inputs: sealed::Sealed + 'static {
    /// The same tuple, with real references.
    type Passed<'a>;

    #[doc(hidden)]
    type Vars: Copy;
    #[doc(hidden)]
    fn declare(emitter: &Emitter) -> Self::Vars;
    /// Calls `call` with the arguments' names, and then stores what it wrote to them.
    #[doc(hidden)]
    fn pass<R>(emitter: &Emitter, vars: Self::Vars, call: impl FnOnce(&[String]) -> R) -> R;
}

mod sealed {
    pub trait Sealed {}
}

/// The arguments of a call in Rust.
pub type Passed<'a, I> = <I as Inputs>::Passed<'a>;
/// The arguments of a call in C.
pub type Vars<I> = <I as Inputs>::Vars;

#[diagnostic::on_unimplemented(message = "`bind` needs a last parameter that is taken by value")]
pub trait LastInput: Inputs {
    type Others: Inputs;
    type Last: Value;

    fn passed<'a>(others: Passed<'a, Self::Others>, last: Self::Last) -> Passed<'a, Self>;
    fn vars(others: Vars<Self::Others>, last: Var<Self::Last>) -> Vars<Self>;
}

macro_rules! inputs {
    ($($P:ident $index:tt)*) => {
        impl<$($P: Parameter),*> sealed::Sealed for ($($P,)*) {}

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($P: Parameter),*> Inputs for ($($P,)*) {
            type Passed<'a> = ($($P::Passed<'a>,)*);
            type Vars = ($(Var<$P::Value>,)*);

            fn declare(emitter: &Emitter) -> Self::Vars {
                ($(emitter.parameter($P::IS_WRITTEN),)*)
            }

            // Rust's references do not alias, so copying in and out is the same as lending.
            fn pass<R>(emitter: &Emitter, vars: Self::Vars, call: impl FnOnce(&[String]) -> R) -> R {
                let copies = ($(if $P::IS_WRITTEN { emitter.mutable(vars.$index) } else { vars.$index },)*);
                let result = call(&[$(emitter.text(copies.$index)),*]);
                $(if $P::IS_WRITTEN {
                    emitter.assign(vars.$index, copies.$index);
                })*
                result
            }
        }
    };
}

macro_rules! arities {
    ($([$($P:ident $index:tt)*] $last:tt)*) => {$(
        inputs!($($P $index)* Z $last);

        #[allow(unused_variables)]
        impl<$($P: Parameter,)* Z: Value> LastInput for ($($P,)* Z,) {
            type Others = ($($P,)*);
            type Last = Z;

            #[inline(always)]
            fn passed<'a>(others: Passed<'a, Self::Others>, last: Z) -> Passed<'a, Self> {
                ($(others.$index,)* last,)
            }

            fn vars(others: Vars<Self::Others>, last: Var<Z>) -> Vars<Self> {
                ($(others.$index,)* last,)
            }
        }
    )*};
}

inputs!();
arities! {
    [] 0
    [A 0] 1
    [A 0 B 1] 2
    [A 0 B 1 C 2] 3
    [A 0 B 1 C 2 D 3] 4
    [A 0 B 1 C 2 D 3 E 4] 5
    [A 0 B 1 C 2 D 3 E 4 F 5] 6
    [A 0 B 1 C 2 D 3 E 4 F 5 G 6] 7
}

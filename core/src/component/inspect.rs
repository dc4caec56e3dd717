//! What a condition may know of a container. Nothing here waits.

use std::fmt;

use bytemuck::Pod;

use crate::container::raw::{Layout, layout, scalar_buffer, vector_buffer};
use crate::container::{Matrix, Object, Operand, Scalar, Tiles, Vector};
use crate::memory::Buffer;

/// An operand that conditions can ask about.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a container",
    label = "this must be a `Vector`, a `Scalar`, a `Matrix`, an `Object`, a list of them, or derive `Operand`",
    note = "put a value in a `Scalar` or an `Object`, or pass it as a parameter of its own"
)]
pub trait Inspect: Operand + 'static {
    /// What a condition sees of it.
    type Facts<'a>;

    /// The facts, which last as long as the condition runs.
    fn facts(&self, reader: Reader) -> Self::Facts<'_>;
}

/// What a struct with `#[derive(Operand)]` can hold.
pub trait Field: Inspect<Held = Self> + Send + Sized {}

#[diagnostic::do_not_recommend]
impl<O: Inspect<Held = O> + Send> Field for O {}

/// Proof that a call has its turn on an operand, and whether it reads it.
#[derive(Clone, Copy)]
pub struct Reader(bool);

impl Reader {
    #[inline]
    pub(super) fn new(reads: bool) -> Self {
        Self(reads)
    }

    #[inline]
    fn contents<T>(self, buffer: &Buffer) -> Option<&[T]> {
        // SAFETY: the call's turn keeps writers out, and a valid host copy stays valid until one
        // comes. Each caller names the buffer's own element type.
        (self.0 && buffer.is_readable_on_host()).then(|| unsafe { &*buffer.host() })
    }
}

macro_rules! facts {
    ($($name:ident of $container:ident, |$it:ident| $values:expr;)+) => {$(
        #[doc = concat!("A [`", stringify!($container), "`], as a condition sees it.")]
        pub struct $name<'a, T>(&'a $container<T>, Reader);

        impl<'a, T> $name<'a, T> {
            /// The stored values, if the host's copy is valid and the call reads it.
            #[inline]
            pub fn contents(&self) -> Option<&'a [T]> {
                let $it = self.0;
                self.1.contents($values)
            }

            /// Whether the host's copy is up to date.
            pub fn is_on_host(&self) -> bool {
                self.0.is_on_host()
            }

            /// Whether GPU number `gpu` has an up-to-date copy.
            pub fn is_on_gpu(&self, gpu: usize) -> bool {
                self.0.is_on_gpu(gpu)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Pod> Inspect for $container<T> {
            type Facts<'a> = $name<'a, T>;

            #[inline]
            fn facts(&self, reader: Reader) -> $name<'_, T> {
                $name(self, reader)
            }
        }
    )+};
}

facts! {
    VectorFacts of Vector, |vector| vector_buffer(vector);
    ScalarFacts of Scalar, |scalar| scalar_buffer(scalar);
    MatrixFacts of Matrix, |matrix| match layout(matrix) {
        Layout::Dense(values) | Layout::Csr { values, .. } => values,
    };
}

impl<T> VectorFacts<'_, T> {
    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> MatrixFacts<'_, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.0.cols()
    }

    /// How many values it stores: all of them, if it is dense.
    pub fn stored(&self) -> usize {
        self.0.stored()
    }

    /// Whether it is stored dense.
    pub fn is_dense(&self) -> bool {
        self.0.is_dense()
    }

    /// Whether it is stored in compressed sparse rows.
    pub fn is_csr(&self) -> bool {
        self.0.is_csr()
    }
}

/// A list of containers, as a condition sees it.
pub struct ListFacts<'a, O>(&'a [O], Reader);

impl<O> Clone for ListFacts<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for ListFacts<'_, O> {}

impl<O> fmt::Debug for ListFacts<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListFacts").finish_non_exhaustive()
    }
}

impl<'a, O: Inspect> ListFacts<'a, O> {
    /// The number of containers.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no containers.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One of the containers.
    pub fn get(&self, index: usize) -> Option<O::Facts<'a>> {
        Some(self.0.get(index)?.facts(self.1))
    }

    /// Each of the containers.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = O::Facts<'a>> + use<'a, O> {
        let reader = self.1;
        self.0.iter().map(move |item| item.facts(reader))
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty => $item:ty, |$it:ident| $items:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Inspect for $list {
            type Facts<'a> = ListFacts<'a, $item>;

            fn facts(&self, reader: Reader) -> ListFacts<'_, $item> {
                let $it = self;
                ListFacts($items, reader)
            }
        }
    )+};
}

lists! {
    [O: Field] [O] => O, |list| list;
    [O: Field] Vec<O> => O, |list| list;
    [O: Field, const N: usize] [O; N] => O, |list| list;
    [T: Pod] Tiles<T> => Matrix<T>, |tiles| tiles.all();
}

#[diagnostic::do_not_recommend]
impl<O: Field> Inspect for Option<O> {
    type Facts<'a> = Option<O::Facts<'a>>;

    #[inline]
    fn facts(&self, reader: Reader) -> Self::Facts<'_> {
        self.as_ref().map(|item| item.facts(reader))
    }
}

/// An [`Object`], as a condition sees it.
pub struct ObjectFacts<'a, T>(Option<&'a T>);

impl<'a, T> ObjectFacts<'a, T> {
    /// The value, if the call reads it.
    #[inline]
    pub fn contents(&self) -> Option<&'a T> {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Inspect for Object<T> {
    type Facts<'a> = ObjectFacts<'a, T>;

    #[inline]
    fn facts(&self, reader: Reader) -> ObjectFacts<'_, T> {
        let token = reader.contents::<u8>(self.buffer());
        // SAFETY: the call's turn keeps writers out.
        ObjectFacts(token.and_then(|_| unsafe { &*self.place() }.as_ref()))
    }
}

/// Whatever the contents are, facts can be copied and shown.
macro_rules! opaque {
    ($($name:ident)+) => {$(
        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<'_, T> {}

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

opaque!(VectorFacts ScalarFacts MatrixFacts ObjectFacts);

//! What a stencil sees beyond its data.

/// The value of a neighbour that lies outside the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edge<T> {
    /// This value.
    Constant(T),
    /// That of the nearest element inside.
    Clamp,
    /// That of the element as far in from the opposite side, as on a torus.
    Wrap,
}

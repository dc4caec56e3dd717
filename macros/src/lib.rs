//! The macros of `variflow`. Each parses, then checks, then expands.

mod attribute;
mod check;
mod elemental;
mod entry;
mod expand;
mod grouping;
mod parse;
mod per_copy;
mod report;
mod root;
mod tokens;

use proc_macro::TokenStream;

use root::Home;

/// Makes a function a component. Its body is its list of [`variant`](macro@variant)s, and each
/// call runs the one that is expected to be fastest among those that are valid.
///
/// If the variants have [`flow`](macro@flow) signatures it is a task component, which takes
/// containers and returns a `Task` at once. If not, it is an ordinary synchronous function.
///
/// | Option | Meaning |
/// |---|---|
/// | `requires = expr` | The precondition of every variant, checked at the call. If it is false a task fails, and a plain component panics. |
/// | `work = expr` | The size that the cost models go by. |
/// | `class = expr` | A small hashable value that splits the cost models. |
/// | `builder = pub(crate) Name` | The name and visibility of the type that has `call(..)`. |
/// | `crate = path` | The path of `variflow`, if it is not that. Every macro here takes it. |
///
/// A type of the same name has `call(..)`, which starts a call with options, and `variants()`.
///
/// For a method or an associated function, write `#[component]` on its `impl` too. It has such a type
/// only with `builder`.
#[proc_macro_attribute]
pub fn component(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Variflow, "component", options, item, entry::component)
}

/// Makes a function a component. Its body is its list of `#[variant]`s, and each call runs the one
/// that is expected to be fastest among those that are valid.
///
/// | Option | Meaning |
/// |---|---|
/// | `requires = expr` | The precondition of every variant. A call that breaks it panics. |
/// | `work = expr` | The size that the cost models go by. |
/// | `class = expr` | A small hashable value that splits the cost models. |
/// | `builder = pub(crate) Name` | The name and visibility of the type that has `call(..)`. |
/// | `crate = path` | The path of `variflow_dispatch`, if it is not that. |
///
/// A type of the same name has `call(..)`, which starts a call with options, and `variants()`.
///
/// For a method or an associated function, write `#[component]` on its `impl` too. It has such a type
/// only with `builder`.
#[proc_macro_attribute]
pub fn dispatch_component(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Dispatch, "component", options, item, entry::component)
}

/// Marks one implementation of a [`component`](macro@component).
///
/// | Option | Meaning |
/// |---|---|
/// | `valid_if = expr` | When it may run. Sees the parameters, `platform`, `device` and `load`. |
/// | `parallel` | It uses rayon over all of its context's cores. |
/// | `of = path` | The component, for a variant outside its body. May be repeated. |
///
/// With `#[target_feature]` it is valid only on a processor that has those features.
#[proc_macro_attribute]
pub fn variant(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Variflow, "variant", options, item, entry::variant)
}

/// Marks one implementation of a `#[component]`.
///
/// | Option | Meaning |
/// |---|---|
/// | `valid_if = expr` | When it may run. Sees the parameters and `platform`. |
/// | `parallel` | It uses rayon. |
/// | `of = path` | The component, for a variant outside its body. Needs the feature `of`. |
///
/// With `#[target_feature]` it is valid only on a processor that has those features.
#[proc_macro_attribute]
pub fn dispatch_variant(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Dispatch, "variant", options, item, entry::variant)
}

/// Says what a function does with each parameter, so that data moves only when it must.
///
/// | Access | Host | GPU |
/// |---|---|---|
/// | read | `R` | `GR` |
/// | write all of it | `W` | `GW` |
/// | read and write | `RW` | `GRW` |
/// | a value | `NA` | `NA` |
///
/// A suffix `I` gives an iterator or a begin pointer, and `EI` the end pointer. Write the list
/// here, as `#[flow(R, W, NA)]`, or each annotation on its parameter, as `#[R] x: &[f32]`.
///
/// Without [`variant`](macro@variant), on a function or an `extern` block, it makes wrappers that
/// take containers, run on the caller and return a `Result`. There `name = (R, W)` adds a named
/// signature, which is called as `function::name(..)`.
#[proc_macro_attribute]
pub fn flow(lists: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Variflow, "flow", lists, item, entry::flow)
}

/// Calls any function with a flow signature spelled at the call, and returns a `Result`.
///
/// | Form | Runs |
/// |---|---|
/// | `flow_call!(f(R(x), W(y), n))` | A function. A leading `&Gpu` passes the GPU. |
/// | `flow_call!(\|#[R] x, #[W] y\| ..)` | A closure, on the containers that its parameters name. |
/// | `flow_call!(kernel(SOURCE, "f").launch(n, (GR(x), GW(y), n)))` | A kernel, in `unsafe`. |
#[proc_macro]
pub fn flow_call(input: TokenStream) -> TokenStream {
    entry::flow_call(input.into()).into()
}

/// Lets a struct of containers be one parameter of a call, under one annotation.
///
/// A variant receives it as a tuple with a view of each field, in the order of their declaration.
/// A condition sees the fields by name.
/// `#[operand(crate = path)]` on the struct gives the path of `variflow`, if it is not that.
#[proc_macro_derive(Operand, attributes(operand))]
pub fn derive_operand(item: TokenStream) -> TokenStream {
    entry::operand(item.into()).into()
}

/// Keeps a scalar function as Rust, and also makes it available as CUDA C.
///
/// For a function `f`, `f::elemental()` is the value that the container skeletons take. The body
/// may use numbers, `bool`, small arrays and `Pod` structs; `let`, `if`, `while`, `loop` and `for`;
/// casts, constants and the usual methods of numbers; and other elemental functions. Anything else
/// is a compile error. `docs/elementals.md` has the details.
#[proc_macro_attribute]
pub fn elemental(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(Home::Variflow, "elemental", options, item, entry::elemental)
}

/// For variflow's own linkme lists, so that two versions of it can be in one program.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn per_copy(_: TokenStream, item: TokenStream) -> TokenStream {
    let expansion = per_copy::expand(item.into());
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

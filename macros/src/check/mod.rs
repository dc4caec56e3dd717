//! The mistakes that show in the tokens. Those that take types to see are left to rustc, through
//! the bounds in what `expand` makes.

mod attributes;
mod borrows;
mod call;
mod component;
mod flow;
mod method;
mod operand;
mod sharing;
mod signature;
mod tune;
mod variant;
mod wrapper;

pub use attributes::{no_cfg_parameters, no_test};
pub use borrows::{Borrows, Form};
pub use call::call;
pub use component::{Kind, Plan, component};
pub use flow::Argument;
pub use method::is_free;
pub use operand::operand;
pub use variant::{Checked, standalone, type_arguments};
pub use wrapper::{Wrapper, wrappers};

use syn::ReturnType;

use crate::report::Report;
use crate::tokens::find;

/// The most containers and values that one call can hold, and the most fields of an operand.
const MOST_ARGUMENTS: usize = 16;

/// Rejects what no function behind a table of function pointers can be. `what` is "a component"
/// or "a variant".
fn ordinary_function(signature: &syn::Signature, what: &str, report: &mut Report) {
    no_cfg_parameters(signature, what, report);
    if let Some(token) = &signature.asyncness {
        let message = format!("{what} cannot be `async`; a task component's `Task` can be awaited");
        report.error(token, message);
    }
    if let Some(dots) = &signature.variadic {
        report.error(dots, format!("{what} takes a fixed number of parameters"));
    }
    if let Some(receiver) = signature.receiver() {
        let message = format!("{what} takes `self` only in the body of a method");
        report.error(receiver, message);
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && find(ty, "impl").is_some()
    {
        let message = format!("{what} cannot return `impl Trait`: all variants return one type");
        report.error(ty, message);
    }
}

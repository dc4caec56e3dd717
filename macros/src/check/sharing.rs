//! Checks `#[reduce]` and `#[commute]` against the variants' flow signatures.

use super::Kind;
use crate::parse::{Access, Component, Shared};
use crate::report::Report;

pub fn sharing(component: &Component, kind: &Kind, report: &mut Report) {
    for Shared {
        parameter,
        attribute,
        ..
    } in &component.shared
    {
        let name = crate::tokens::text(attribute.path());
        let message = match kind {
            Kind::Plain => format!(
                "`#[{name}]` orders the calls of a task component, and this one is plain: give its \
                 variants `#[flow(..)]` signatures"
            ),
            Kind::Task(accesses) if accesses.get(*parameter) == Some(&Some(Access::ReadWrite)) => {
                continue;
            }
            Kind::Task(_) => format!(
                "`#[{name}]` is for a container that each call updates: borrow it as `&mut`, and \
                 annotate it `RW` or `GRW` in the variants"
            ),
        };
        report.error(attribute, message);
    }
}

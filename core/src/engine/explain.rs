//! Waits for a call's inputs, and has the planner say how it would run.

use super::invocation::Arguments;
use super::{Invocation, Request, startup};
use crate::plan::{Explanation, Planner, Query, Scope, Table};
use crate::{Error, Result, thread};

/// Waits for the calls that `call` would wait for, and explains it. Nothing else runs or moves.
///
/// # Safety
/// The caller borrows each operand as [`Invocation`] says.
pub unsafe fn explain(call: &impl Invocation, request: Request) -> Result<Explanation> {
    explain_any(call, &call.table(), request.query(call), request)
}

fn explain_any(
    call: &dyn Arguments,
    table: &Table,
    query: Query,
    request: Request,
) -> Result<Explanation> {
    let located = |error: Error| error.in_call(table.origin(None, request.location));
    let context = match request.context {
        Some(context) => context,
        None => startup::current().map_err(located)?.into_owned(),
    };
    let mut waited = request.refused.map_or(Ok(()), Err);
    call.each_operand(&mut |_, buffer, access| {
        if waited.is_ok() {
            waited = buffer.wait_for_turn(access);
        }
    });
    waited.map_err(located)?;
    if let Some(cause) = call.poisoned_input() {
        return Err(cause.seen());
    }
    let planner = Planner {
        table,
        call,
        query: &query,
        resources: &context.inner().resources,
        scope: match thread::is_inside_variant() {
            true => Scope::Nested,
            false => Scope::OffWorker(0),
        },
        setbacks: &[],
    };
    thread::as_variant(&table.makes_calls, || Ok(planner.explain())).map_err(located)
}

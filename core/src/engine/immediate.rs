//! Runs a `#[flow]` wrapper's function on the caller, after its inputs.

use std::panic::Location;

use super::{failures, startup};
use crate::error::Origin;
use crate::gpu::{self, Lent};
use crate::memory::Environment;
use crate::variant::{Access, Processor};
use crate::{Error, ErrorKind, Result, thread};

/// Waits for the operands, brings each where it is wanted, and runs `body` on this thread.
///
/// With `Processor::Gpu`, `body` gets a stream on the current context's GPU that holds the most of
/// the operands, and this returns when its work is enqueued. An error or a panic poisons what
/// `body` writes, and so does a poisoned input. If `body` could not be started for any other
/// reason, the operands keep their values.
///
/// # Safety
/// The caller borrows each container: shared for reading, exclusively for writing. `body` touches
/// no buffer beyond its access.
pub unsafe fn run_here<R>(
    name: &'static str,
    location: &'static Location<'static>,
    processor: Processor,
    operands: &[Lent<'_>],
    body: impl FnOnce(&Environment<'_>) -> Result<R>,
) -> Result<R> {
    let origin = Origin {
        component: name,
        variant: None,
        location,
    };
    let mut body = Some(body);
    let mut output = None;
    let mut once = |env: &Environment<'_>| {
        output = body.take().map(|body| body(env)).transpose()?;
        Ok(())
    };
    run(origin, processor, operands, &mut once).map_err(Error::seen)?;
    Ok(output.expect("the body has run"))
}

fn run(
    origin: Origin,
    processor: Processor,
    operands: &[Lent<'_>],
    body: &mut dyn FnMut(&Environment<'_>) -> Result<()>,
) -> Result<()> {
    let located = |error: Error| error.in_call(origin);
    for lent in operands {
        lent.buffer.check_host(lent.access).map_err(located)?;
        lent.buffer.wait_for_turn(lent.access).map_err(located)?;
    }
    let inputs = || operands.iter().filter(|lent| lent.access.reads());
    let poison = || inputs().find_map(|lent| lent.buffer.storage().poison());
    let not_started = |error| match poison() {
        Some(cause) => poison_outputs(operands, cause),
        None => located(error),
    };
    if let Some(cause) = poison() {
        return Err(poison_outputs(operands, cause));
    }
    let outcome = if processor == Processor::Gpu {
        launch(origin, operands, body).map_err(not_started)?
    } else {
        for lent in inputs() {
            let prepared = lent.buffer.storage().prepare_host(Access::Read);
            prepared.map_err(not_started)?;
        }
        thread::catching(|| {
            let prepare = |lent: &Lent<'_>| lent.buffer.storage().prepare_host(lent.access);
            operands.iter().try_for_each(prepare)?;
            body(&Environment::on_host(None, 0))
        })
    };
    outcome.map_err(|error| poison_outputs(operands, located(error)))
}

/// Launches `body` on the context's GPU that has the most of the operands. The outer error means
/// that it was never entered.
fn launch(
    origin: Origin,
    operands: &[Lent<'_>],
    body: &mut dyn FnMut(&Environment<'_>) -> Result<()>,
) -> Result<Result<()>> {
    let context = startup::current()?;
    if thread::note_nested_call() {
        let message = "a function with device annotations cannot be called inside a variant";
        return Err(Error::new(ErrorKind::Deadlock, message));
    }
    let held: Vec<_> = context
        .gpus()
        .into_iter()
        .map(|gpu| &gpu::found()[gpu])
        .collect();
    let usable = held.iter().filter(|gpu| gpu.pool.failure().is_none());
    let nearest = usable.rev().max_by_key(|gpu| {
        let there = operands
            .iter()
            .filter(|lent| lent.buffer.is_valid_on(Some(gpu.index)));
        there.map(|lent| lent.buffer.size()).sum::<usize>()
    });
    let gpu = nearest.ok_or_else(|| {
        let retired = held.iter().find_map(|gpu| gpu.pool.failure().cloned());
        retired
            .unwrap_or_else(|| Error::new(ErrorKind::Unavailable, "there is no GPU to run it on"))
    })?;
    gpu::launch_here(gpu, origin, operands, body, || {
        context.inner().pending.begin();
        Box::new(move |finished| {
            finished.unwrap_or_else(|cause| failures::record(&cause));
            context.inner().pending.end(1);
        })
    })
}

fn poison_outputs(operands: &[Lent<'_>], cause: Error) -> Error {
    for lent in operands.iter().filter(|lent| lent.access.writes()) {
        lent.buffer.storage().set_poison(&cause);
    }
    cause
}

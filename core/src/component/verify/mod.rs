//! `verify()`: runs each valid variant on copies, and compares it with the first.
//!
//! A variant with a `W` operand runs twice, over two different fillings. An element that holds the
//! filling both times was not written, and any other difference shows that the filling was read.

mod bench;
mod compare;

pub use compare::Tolerance;
pub use variflow_dispatch::Verified;

use std::fmt::Debug;
use std::sync::Arc;

use super::parameter::{Duplicates, Parameters};
use super::replicate::{Objects, Snapshot};
use super::task::{Arguments, Borrowed, Bound, Held, Seen, TaskComponent, Variants};
use crate::engine::{self, Request};
use crate::error::Origin;
use crate::variant::Processor;
use crate::{Error, ErrorKind, Result};
use bench::{Bench, fill_on_gpu};

/// As floats, a large number and NaN: `0.0 * y` hides the one but not the other.
const FILLINGS: [u8; 2] = [0x55, 0xff];

pub(super) fn verify<C>(
    call: Bound<C, Borrowed<'_, C>>,
    request: Request,
    tolerance: &Tolerance,
) -> Result<Verified>
where
    C: TaskComponent<Parameters: Duplicates, Output: PartialEq + Debug>,
{
    let origin = |variant| Origin {
        component: C::NAME,
        variant,
        location: request.location,
    };
    if let Some(error) = &request.refused {
        return Err(error.clone().in_call(origin(None)));
    }
    let mut objects = Objects(Vec::new(), Vec::new());
    let (variants, copies) = (
        call.variants,
        Copies(Arc::new(C::Parameters::duplicate(
            call.arguments.0,
            &mut objects,
        ))),
    );
    let arguments = copies.clone();
    // SAFETY: the copies are this function's, and `Trial::run` waits for each call on them.
    let bench = unsafe {
        Bench::new(
            &Bound {
                variants,
                arguments,
            },
            C::PARAMETERS,
            objects,
        )?
    };
    let trial = Trial {
        variants,
        copies,
        bench,
        request: &request,
        tolerance,
    };

    let (mut agreed, mut skipped) = (Vec::new(), Vec::new());
    let mut wrong = None;
    let mut first: Option<Results<C>> = None;
    for (index, row) in variants.table.variants().iter().enumerate() {
        let is_asked_for = request.variant == Some(index);
        if request.variant.is_some() && !is_asked_for && first.is_some() {
            continue;
        }
        let mismatch =
            |message| Error::new(ErrorKind::Mismatch, message).in_call(origin(Some(row.name())));
        let results = match trial.run(index, FILLINGS[0]) {
            Err(error) if could_not_start(&error, C::NAME) && !is_asked_for => {
                skipped.push((row.name(), error));
                continue;
            }
            Err(error) => return Err(wrong.unwrap_or(error)),
            Ok(results) => results,
        };
        let mut verdict = Ok(());
        if trial.bench.overwrites() {
            verdict = trial.writes_all(&results, &trial.run(index, FILLINGS[1])?);
        }
        if let Some(first) = &first {
            verdict = verdict.and_then(|()| trial.agrees(agreed[0], first, &results));
        }
        if let Err(message) = verdict {
            // The rest are still compared, so that no wrong variant is left to be chosen.
            variants.table.costs().mark_wrong(index);
            wrong.get_or_insert(mismatch(message));
            continue;
        }
        first.get_or_insert(results);
        agreed.push(row.name());
    }
    if agreed.is_empty() && wrong.is_none() {
        let reasons: Vec<_> = skipped.iter().map(|(_, why)| why.to_string()).collect();
        let message = format!("no variant could be verified: {}", reasons.join("; "));
        return Err(Error::new(ErrorKind::NoValidVariant, message).in_call(origin(None)));
    }
    wrong.map_or(Ok(Verified::new(agreed, skipped)), Err)
}

/// Whether a variant is unfit for the call or the machine, as against wrong.
fn could_not_start(error: &Error, component: &str) -> bool {
    let is_unfit = matches!(
        error.kind(),
        ErrorKind::NoValidVariant | ErrorKind::Unavailable
    );
    is_unfit && error.component() == Some(component)
}

/// The arguments of every run.
struct Copies<C: TaskComponent>(Arc<Held<C>>);

// SAFETY: the arguments are `Send`, and only one thread looks at them at a time: `verify` leaves
// them alone from when it submits a call until that has ended, and stops if it cannot wait.
unsafe impl<C: TaskComponent> Send for Copies<C> {}

impl<C: TaskComponent> Clone for Copies<C> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<C: TaskComponent> Arguments<C> for Copies<C> {
    fn seen(&self) -> Seen<'_, C> {
        C::Parameters::held(&self.0)
    }
}

struct Trial<'a, C: TaskComponent> {
    variants: &'static Variants<C>,
    copies: Copies<C>,
    bench: Bench,
    request: &'a Request,
    tolerance: &'a Tolerance,
}

/// What one run returned, and left in each of the bench's outputs and objects.
struct Results<C: TaskComponent> {
    returned: C::Output,
    outputs: Vec<Vec<u8>>,
    objects: Vec<Snapshot>,
}

impl<C: TaskComponent<Output: PartialEq + Debug>> Trial<'_, C> {
    fn run(&self, variant: usize, filling: u8) -> Result<Results<C>> {
        let row = &self.variants.table.variants()[variant];
        let named = self.request.gpu.filter(|_| row.device() == Processor::Gpu);
        let on = |gpu| Request {
            variant: Some(variant),
            gpu,
            ..self.request.clone()
        };
        // The filling is on one GPU, so the variant runs on the first that can take both.
        let filled = self.bench.overwritten_on_gpu(row.flow());
        let count = if filled.is_empty() {
            0
        } else {
            engine::gpus().len()
        };
        for gpu in (0..count).filter(|&gpu| named.is_none_or(|named| named == gpu)) {
            self.bench.reset(filling)?;
            // SAFETY: they are the bench's, and each earlier call has been waited for.
            if unsafe { fill_on_gpu(&filled, filling, &on(Some(gpu))) }.is_ok() {
                match self.submit(on(Some(gpu))) {
                    Err(error) if could_not_start(&error, C::NAME) => {}
                    Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                    ended => return ended,
                }
            }
        }
        // If no GPU could, this call's error says why of each.
        self.bench.reset(filling)?;
        self.submit(on(named))
    }

    fn submit(&self, request: Request) -> Result<Results<C>> {
        let call = Bound {
            variants: self.variants,
            arguments: self.copies.clone(),
        };
        // SAFETY: nothing else can reach the copies.
        let returned = unsafe { engine::submit(call, |same| same, request) }.wait()?;
        let (outputs, objects) = self.bench.results()?;
        Ok(Results {
            returned,
            outputs,
            objects,
        })
    }

    /// Compares one variant's runs over the two fillings.
    fn writes_all(&self, one: &Results<C>, other: &Results<C>) -> Result<(), String> {
        let pairs = self
            .bench
            .outputs
            .iter()
            .zip(one.outputs.iter().zip(&other.outputs));
        for (output, (one, other)) in pairs.filter(|(output, _)| output.is_overwritten()) {
            let size = output.buffer.element().size.max(1);
            let is_filled = |element: &[u8], filling| element.iter().all(|&byte| byte == filling);
            let is_unwritten =
                |(one, other)| is_filled(one, FILLINGS[0]) && is_filled(other, FILLINGS[1]);
            if let Some(index) = one
                .chunks(size)
                .zip(other.chunks(size))
                .position(is_unwritten)
            {
                return Err(format!(
                    "it leaves {} unwritten at {}, but `W` promises to write all of it",
                    output.label,
                    output.position(index)
                ));
            }
        }
        self.difference(one, other).map_or(Ok(()), |(place, one, other)| {
            Err(format!(
                "it reads an operand that it annotates `W`, or is not repeatable: {place} is {one} \
                 or {other}, as the old contents vary"
            ))
        })
    }

    fn agrees(&self, name: &str, first: &Results<C>, other: &Results<C>) -> Result<(), String> {
        self.difference(first, other)
            .map_or(Ok(()), |(place, expected, found)| {
                Err(format!("{place} is {found}, but `{name}` gives {expected}"))
            })
    }

    /// Where two runs first disagree, and what each has there.
    fn difference(&self, one: &Results<C>, other: &Results<C>) -> Option<(String, String, String)> {
        let mut pairs = self
            .bench
            .outputs
            .iter()
            .zip(one.outputs.iter().zip(&other.outputs));
        let in_operand = pairs.find_map(|(output, (one, other))| {
            let element = output.buffer.element();
            let index = self.tolerance.first_difference(element, one, other)?;
            let show = |array| self.tolerance.show(element, array, index);
            Some((
                format!("{} at {}", output.label, output.position(index)),
                show(one),
                show(other),
            ))
        });
        let mut objects = self
            .bench
            .objects
            .iter()
            .zip(one.objects.iter().zip(&other.objects));
        let in_object = objects.find_map(|(object, (one, other))| {
            // Its type need not be `Debug`.
            let differs = !object.copy.agree(one, other, &self.tolerance.0);
            differs.then(|| (object.label.clone(), "another".into(), "one value".into()))
        });
        let (one, other) = (&one.returned, &other.returned);
        in_operand.or(in_object).or_else(|| {
            let differs = !self.tolerance.0.agrees(one, other);
            differs.then(|| {
                (
                    "the result".into(),
                    format!("{one:?}"),
                    format!("{other:?}"),
                )
            })
        })
    }
}

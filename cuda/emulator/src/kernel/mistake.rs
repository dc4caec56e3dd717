//! What the checker finds in a launch, and how it is put to the user.

use std::path::Path;
use std::process::Command;

use super::Shape;
use super::shadow::{Record, Use};
use crate::machine::{Access, Address};

#[derive(Clone, Copy)]
pub enum Region {
    Buffer(Access),
    Shared,
    /// A `__device__` variable.
    Variable,
}

/// What a stray access has missed.
#[derive(Clone, Copy)]
pub enum Missed {
    Buffer(Access),
    DynamicShared(Access),
    /// The module's `__shared__` variables, which the checker knows only as one block.
    StaticShared,
    Everything,
}

/// One thread's access.
#[derive(Clone, Copy)]
pub struct Step {
    pub kind: Use,
    pub record: Record,
}

pub enum Mistake {
    Race {
        region: Region,
        address: Address,
        steps: [Step; 2],
    },
    Outside {
        missed: Missed,
        access: Access,
        step: Step,
    },
}

impl Mistake {
    /// The rest of a sentence that starts with the kernel's name. `file` has its code.
    pub fn describe(&self, file: &Path, shape: &Shape) -> String {
        let who = |Step { record, .. }: Step| {
            let thread = shape.name(record.stamp.thread as usize);
            match source_line(file, record.code) {
                Some(line) => format!("{thread} at {line}"),
                None => thread,
            }
        };
        match *self {
            Self::Race {
                region,
                address,
                steps,
            } => {
                let place = match region {
                    Region::Buffer(buffer) => format!(
                        "on byte {} of a buffer of {} bytes",
                        address - buffer.address,
                        buffer.bytes
                    ),
                    Region::Shared => "in shared memory".into(),
                    Region::Variable => "on a global variable".into(),
                };
                let [first, second] = steps.map(|step| match step.kind {
                    Use::Write => format!("a write by {}", who(step)),
                    Use::Atomic => format!("an atomic update by {}", who(step)),
                    _ => format!("a read by {}", who(step)),
                });
                format!("has a race {place}: nothing orders {first} and {second}")
            }
            Self::Outside {
                missed,
                access,
                step,
            } => {
                let byte = |of: Access| access.address.wrapping_sub(of.address).cast_signed();
                let place = match missed {
                    Missed::Buffer(buffer) => format!(
                        "outside a buffer of {} bytes, at byte {}",
                        buffer.bytes,
                        byte(buffer)
                    ),
                    Missed::DynamicShared(memory) => format!(
                        "past its dynamic shared memory, at byte {} of an `extern __shared__` \
                         array for which the launch gave {} bytes",
                        byte(memory),
                        memory.bytes
                    ),
                    Missed::StaticShared => "outside a `__shared__` array".into(),
                    Missed::Everything => format!("outside every buffer, at {:#x}", access.address),
                };
                let verb = if access.writes { "wrote" } else { "read" };
                format!("{verb} {place}: {}", who(step))
            }
        }
    }
}

/// The innermost `FILE:LINE` of the kernel's own source, if `addr2line` is installed and knows it.
fn source_line(file: &Path, code: u32) -> Option<String> {
    let mut command = Command::new("addr2line");
    command.args(["-s", "-i", "-e"]).arg(file);
    let output = command.arg(format!("{:x}", code - 1)).output().ok()?;
    let lines = String::from_utf8(output.stdout).ok()?;
    let mut places = lines.lines().filter_map(|line| line.split(' ').next());
    let is_own = |place: &&str| {
        let (file, line) = place.rsplit_once(':').unwrap_or_default();
        let is_header =
            super::build::HEADERS.iter().any(|(name, _)| *name == file) || file == "grid.cuh";
        !is_header && line.parse::<u32>().is_ok_and(|line| line > 0)
    };
    places.find(is_own).map(String::from)
}

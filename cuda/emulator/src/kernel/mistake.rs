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
        near: Option<Region>,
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
            Self::Outside { near, access, step } => {
                let place = match near {
                    Some(Region::Buffer(buffer)) => format!(
                        "outside a buffer of {} bytes, at byte {}",
                        buffer.bytes,
                        access.address.wrapping_sub(buffer.address).cast_signed()
                    ),
                    Some(_) => "past its dynamic shared memory".into(),
                    None => format!("outside every buffer, at {:#x}", access.address),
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

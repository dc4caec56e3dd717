//! The copies that variants are run on, and put back between runs.

use once_cell::sync::Lazy;

use crate::Result;
use crate::component::registry::declare;
use crate::component::replicate::{CopiedObject, Objects, Snapshot};
use crate::container::grid::raw::Shape;
use crate::engine::{self, Invocation, Request};
use crate::memory::{Buffer, Environment};
use crate::model::Costs;
use crate::plan::{Ambient, Refusal, Table, TableRef};
use crate::variant::{Access, Flow};

/// One buffer that the call writes.
pub(super) struct Output {
    pub(super) buffer: Buffer,
    parameter: usize,
    /// The parameter's name, and which part of it this is if it has several.
    pub(super) label: String,
    /// What it holds before the call. `None` if the call must not read it.
    before: Option<Vec<u8>>,
    /// Which of its elements count, if it is a tile of a grid.
    shape: Option<Shape>,
}

impl Output {
    /// Where the element that was compared at `index` is, as the user knows it.
    pub(super) fn position(&self, index: usize) -> String {
        let Some(Shape {
            size: [x, y, z], ..
        }) = self.shape
        else {
            return format!("index {index}");
        };
        let cell = [index % x, index / x % y, index / x / y];
        let axes = if z > 1 { 3 } else { 1 + usize::from(y > 1) };
        format!("cell {:?}", &cell[..axes])
    }
}

/// One object that the call writes. It cannot be filled, so under `W` too it starts as it was.
pub(super) struct WrittenObject {
    pub(super) copy: Box<dyn CopiedObject>,
    pub(super) label: String,
    before: Snapshot,
}

/// What a call writes, whose operands nothing else can reach.
pub(super) struct Bench {
    pub(super) outputs: Vec<Output>,
    pub(super) objects: Vec<WrittenObject>,
}

impl Bench {
    /// Fails if an input is poisoned.
    ///
    /// # Safety
    /// Nothing but this bench, and calls that it has waited for, uses the written buffers.
    pub(super) unsafe fn new(
        call: &impl Invocation,
        names: &[&str],
        mut copies: Objects,
    ) -> Result<Self> {
        let mut all = Vec::new();
        call.operands(&mut |parameter, buffer, access| {
            all.push((parameter, buffer.clone(), access))
        });
        let written = |of: usize, among: &[(usize, Buffer, Access)]| {
            among
                .iter()
                .filter(|it| it.0 == of && it.2.writes())
                .count()
        };
        let (mut outputs, mut objects) = (Vec::new(), Vec::new());
        for (place, (parameter, buffer, access)) in all.iter().enumerate() {
            // SAFETY: the call's copies are the caller's, and a shared pattern is never written.
            let before = access
                .reads()
                .then(|| unsafe { contents(buffer) })
                .transpose()?;
            if access.writes() {
                // A tile's other buffers are only copies of its outer cells.
                let is_tile = |it: &Buffer| copies.1.iter().any(|tile| tile.0 == it.identity());
                let tiles = all.iter().filter(|it| it.0 == *parameter && is_tile(&it.1));
                let label = match written(*parameter, &all) {
                    count if count == 1 || is_tile(buffer) && tiles.count() == 1 => {
                        format!("`{}`", names[*parameter])
                    }
                    _ => format!(
                        "container {} of `{}`",
                        written(*parameter, &all[..place]),
                        names[*parameter]
                    ),
                };
                let mut known = copies.0.iter();
                if let Some(at) = known.position(|it| it.buffer().identity() == buffer.identity()) {
                    let copy = copies.0.swap_remove(at);
                    // SAFETY: the copy is the caller's, and no call has been made on it.
                    let before = unsafe { copy.snapshot() };
                    objects.push(WrittenObject {
                        copy,
                        label,
                        before,
                    });
                    continue;
                }
                let padded = copies.1.iter().find(|it| it.0 == buffer.identity());
                outputs.push(Output {
                    buffer: buffer.clone(),
                    shape: padded.map(|it| it.1),
                    parameter: *parameter,
                    label,
                    before,
                });
            }
        }
        Ok(Self { outputs, objects })
    }

    /// Whether the call has a `W` operand.
    pub(super) fn overwrites(&self) -> bool {
        self.outputs.iter().any(Output::is_overwritten)
    }

    /// Puts back what the call reads, and sets each byte of its `W` operands to `fill`.
    pub(super) fn reset(&self, fill: u8) -> Result<()> {
        for Output { buffer, before, .. } in &self.outputs {
            // SAFETY: the buffer is the bench's alone, and is now ready for writing.
            let bytes = unsafe {
                buffer.bring_to_host(Access::Write)?;
                &mut *buffer.host_bytes()
            };
            match before {
                Some(before) => bytes.copy_from_slice(before),
                None => bytes.fill(fill),
            }
        }
        for WrittenObject { copy, before, .. } in &self.objects {
            // SAFETY: the object is the bench's alone, and earlier calls on it have ended.
            unsafe {
                copy.buffer().bring_to_host(Access::Write)?;
                copy.restore(before);
            }
        }
        Ok(())
    }

    /// The `W` operands that a variant with this signature writes on a GPU.
    pub(super) fn overwritten_on_gpu(&self, flow: &[Flow]) -> Vec<Buffer> {
        let is_on_gpu = |it: &&Output| matches!(flow[it.parameter], Flow::Device(_));
        let outputs = self.outputs.iter().filter(is_on_gpu);
        let outputs = outputs.filter(|it| it.is_overwritten() && it.buffer.size() > 0);
        outputs.map(|it| it.buffer.clone()).collect()
    }

    /// What each output and each object holds, after a call that has ended.
    pub(super) fn results(&self) -> Result<(Vec<Vec<u8>>, Vec<Snapshot>)> {
        let (outputs, objects) = (self.outputs.iter(), self.objects.iter());
        // SAFETY: they are the bench's alone.
        unsafe {
            let outputs = outputs
                .map(|it| contents(&it.buffer).map(|bytes| it.without_padding(bytes)))
                .collect::<Result<_>>()?;
            Ok((outputs, objects.map(|it| it.copy.snapshot()).collect()))
        }
    }
}

impl Output {
    fn without_padding(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.shape
            .map(|shape| shape.unpadded(&bytes))
            .unwrap_or(bytes)
    }

    pub(super) fn is_overwritten(&self) -> bool {
        self.before.is_none()
    }
}

/// # Safety
/// Nothing starts to write the buffer meanwhile.
unsafe fn contents(buffer: &Buffer) -> Result<Vec<u8>> {
    // SAFETY: the caller's promise stands for a shared borrow.
    unsafe {
        buffer.bring_to_host(Access::Read)?;
        Ok((*buffer.host_bytes()).to_vec())
    }
}

/// Sets each byte of `buffers` on the GPU that `request` names, where `GW` alone would leave whatever
/// was there. Nothing is copied.
///
/// # Safety
/// They are outputs of a bench, none is empty, and earlier calls on them have ended.
pub(super) unsafe fn fill_on_gpu(buffers: &[Buffer], byte: u8, request: &Request) -> Result<()> {
    let request = Request {
        variant: Some(0),
        ..request.clone()
    };
    // SAFETY: the buffers are the bench's alone.
    unsafe { engine::submit(Fill(buffers.to_vec(), byte), |same| same, request) }.wait()
}

struct Fill(Vec<Buffer>, u8);

// SAFETY: it writes only its buffers.
unsafe impl Invocation for Fill {
    type Output = ();

    fn table(&self) -> TableRef {
        static TABLE: Lazy<Table> = Lazy::new(|| {
            let row = declare(
                "fill",
                &[Flow::Device(Access::Write)],
                true,
                false,
                None,
                0,
                false,
            );
            Table::new("verify", Costs::new(module_path!(), "", &[row.info()]))
        });
        TableRef::Static(&TABLE)
    }

    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access)) {
        self.0
            .iter()
            .for_each(|buffer| visit(0, buffer, Access::Write));
    }

    fn check(&self, _: usize, _: &Ambient<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    unsafe fn run(&self, _: usize, env: &Environment<'_>) -> Result<()> {
        // SAFETY: each buffer is on the GPU, and is this call's to write.
        let fill = |it: &Buffer| unsafe { env.stream().fill(env.address(it), it.size(), self.1) };
        self.0.iter().try_for_each(fill)
    }
}

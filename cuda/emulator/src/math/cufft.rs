//! cuFFT: complex transforms in one dimension.

#[cfg(test)]
use cudarc::cufft::sys as bindings;
use parking_lot::Mutex;

use super::operand::{Operand, Real};
use super::{Session, Statuses, fourier, size, version};
use crate::error::{Error, Result, require};
use crate::ffi::{Handle, Out, Table, export};
use crate::machine::{self, Access, Address, Call, POISON};
use crate::settings::SETTINGS;

const C2C: u32 = 0x29;
const Z2Z: u32 = 0x69;

static PLANS: Mutex<Table<Plan, 11>> = Mutex::new(Table::new());

fn enter(symbol: &'static str, body: impl FnOnce(&mut Call) -> Result) -> u32 {
    let statuses = Statuses {
        bad_handle: 1,
        out_of_memory: 2,
        starved: 5,
        invalid_value: 4,
        execution_failed: 6,
        not_supported: 16,
    };
    statuses.enter(symbol, body)
}

#[derive(Clone, Copy)]
struct Plan {
    session: Session,
    /// `None` until the plan is made.
    shape: Option<Shape>,
    /// `None` if the library brings its own.
    work_area: Option<Address>,
}

#[derive(Clone, Copy)]
struct Shape {
    len: usize,
    batch: usize,
    kind: u32,
}

impl Shape {
    fn new(len: i32, kind: u32, batch: i32) -> Result<Self> {
        require(len > 0 && batch > 0)?;
        if ![C2C, Z2Z].contains(&kind) || SETTINGS.refused_fft == Some(len) {
            return Err(Error::NotSupported);
        }
        Ok(Self {
            len: size(len)?,
            batch: size(batch)?,
            kind,
        })
    }

    fn work_bytes(self) -> usize {
        8 * self.len
    }
}

fn create(call: &mut Call, plan: Out<i32>, shape: Option<Shape>) -> Result {
    let session = Session::new(call)?;
    plan.set(PLANS.lock().insert(Plan {
        session,
        shape,
        work_area: None,
    }) as i32)
}

fn change(plan: i32, change: impl FnOnce(&mut Plan)) -> Result {
    PLANS.lock().get(plan as Handle).map(change)
}

fn execute<T: Real>(
    call: &mut Call,
    plan: i32,
    kind: u32,
    [from, to]: [Address; 2],
    direction: i32,
) -> Result {
    let Plan {
        session,
        shape,
        work_area,
    } = *PLANS.lock().get(plan as Handle)?;
    let shape = shape
        .filter(|shape| shape.kind == kind)
        .ok_or(Error::InvalidHandle)?;
    require(direction == -1 || direction == 1)?;
    let total = shape.len * shape.batch;
    let (from, to) = (
        Operand::<[T; 2]>::vector(from, total, 1)?,
        Operand::<[T; 2]>::vector(to, total, 1)?.writes(),
    );
    let work = work_area.map(|address| Access::new(address, shape.work_bytes(), true));
    let accesses = [from.reads(), to].into_iter().chain(work).collect();
    session.enqueue(
        call,
        accesses,
        2 * total * shape.len.ilog2() as usize,
        move || {
            // SAFETY: it is one of the accesses.
            let input = unsafe { from.load() }.elements;
            let input: Vec<_> = input.into_iter().map(|pair| pair.map(T::into)).collect();
            let output = input
                .chunks(shape.len)
                .flat_map(|one| fourier::transform(one, direction.into()));
            let output: Vec<_> = output.map(|pair| pair.map(T::round_from)).collect();
            // SAFETY: they are the other accesses.
            unsafe {
                machine::write(to.address, &output);
                work.inspect(|work| machine::fill(work.address, work.bytes, POISON));
            }
            Ok(())
        },
    )
}

export!(
    fn cufftGetProperty(_call: &mut Call, property: u32, value: Out<i32>) {
        version(12, property, value)
    }

    fn cufftCreate(call: &mut Call, plan: Out<i32>) {
        create(call, plan, None)
    }

    fn cufftPlan1d(call: &mut Call, plan: Out<i32>, len: i32, kind: u32, batch: i32) {
        create(call, plan, Some(Shape::new(len, kind, batch)?))
    }

    fn cufftMakePlan1d(
        call: &mut Call,
        plan: i32,
        len: i32,
        kind: u32,
        batch: i32,
        work_bytes: Out<usize>,
    ) {
        let shape = Shape::new(len, kind, batch)?;
        call.current()?;
        call.takes_memory()?;
        change(plan, |plan| plan.shape = Some(shape))?;
        work_bytes.set(shape.work_bytes())
    }

    fn cufftDestroy(call: &mut Call, plan: i32) {
        let plan = PLANS.lock().remove(plan as Handle)?;
        plan.session.end(call)
    }

    fn cufftSetAutoAllocation(_call: &mut Call, plan: i32, automatic: i32) {
        change(plan, |plan| plan.work_area = (automatic == 0).then_some(0))
    }

    fn cufftSetWorkArea(_call: &mut Call, plan: i32, address: Address) {
        change(plan, |plan| plan.work_area = Some(address))
    }

    fn cufftSetStream(_call: &mut Call, plan: i32, stream: Handle) {
        change(plan, |plan| plan.session.stream = stream)
    }

    fn cufftExecC2C(call: &mut Call, plan: i32, from: Address, to: Address, direction: i32) {
        execute::<f32>(call, plan, C2C, [from, to], direction)
    }

    fn cufftExecZ2Z(call: &mut Call, plan: i32, from: Address, to: Address, direction: i32) {
        execute::<f64>(call, plan, Z2Z, [from, to], direction)
    }
);

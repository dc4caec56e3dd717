//! Random programs over sets of tiles, objects, results, optional containers and sparse values.

use fastrand::Rng;
use testkit::Isolated;
use variflow::prelude::*;
use variflow::{Error, ErrorKind, Result};

const KERNELS: &str = r#"
#define EACH(i, n) size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; if (i < n)
extern "C" __global__ void stir(unsigned* y, unsigned by, size_t n) {
    EACH(i, n) y[i] = 3 * y[i] + by + i;
}
extern "C" __global__ void add(const unsigned* x, unsigned* y, size_t n) {
    EACH(i, n) y[i] += x[i];
}
extern "C" __global__ void add_one(const unsigned* x, unsigned* y, size_t n) {
    EACH(i, n) y[i] += *x;
}
"#;

const SIDE: usize = 16;
/// The values in a tile, and in a sparse matrix.
const LEN: usize = SIDE * SIDE;
const GRID: usize = 3;
/// A call with more tiles than this is not sent to a GPU, where they might not fit.
const MOST_FORCED: usize = 4;

fn launch(gpu: &Gpu, kernel: &str, x: GpuSlice<u32>, y: GpuSliceMut<u32>) -> Result<()> {
    assert!(y.len() == LEN && x.len() == if kernel == "add" { LEN } else { 1 });
    // SAFETY: the arguments match either kernel, and have the lengths that it needs.
    unsafe { gpu.kernel(KERNELS, kernel)?.launch(LEN, (x, y, LEN)) }
}

fn stir(y: &mut [u32], by: u32) {
    (y.iter_mut().zip(0..))
        .for_each(|(y, i)| *y = y.wrapping_mul(3).wrapping_add(by).wrapping_add(i));
}

fn add(x: &[u32], y: &mut [u32]) {
    (y.iter_mut().zip(x.iter().cycle())).for_each(|(y, x)| *y = y.wrapping_add(*x));
}

/// It depends on the order.
fn hash<'a>(values: impl IntoIterator<Item = &'a u32>) -> u32 {
    (values.into_iter()).fold(1, |hash: u32, value| hash.wrapping_mul(31) ^ value)
}

fn end(fails: Option<usize>) -> Result<()> {
    fails.map_or(Ok(()), |step| Err(Error::other(format!("<step {step}>"))))
}

/// Adds everything else to each of `to`. It does its work before it fails.
#[component]
fn blend(
    fails: Option<usize>,
    log: Option<&Object<Vec<u32>>>,
    bias: Option<&Scalar<u32>>,
    from: &[&Matrix<u32>],
    to: &mut [&mut Matrix<u32>],
) {
    #[variant]
    #[flow(NA, R, R, R, RW)]
    fn serial(
        fails: Option<usize>,
        log: Option<&Vec<u32>>,
        bias: Option<&u32>,
        from: Vec<Dense<u32>>,
        to: Vec<DenseMut<u32>>,
    ) -> Result<()> {
        for (to, place) in to.into_iter().map(DenseMut::into_values).zip(0..) {
            stir(to, log.map_or(0, hash) ^ place);
            bias.iter().for_each(|&&bias| add(&[bias], to));
            from.iter().for_each(|from| add(from.values(), to));
        }
        end(fails)
    }

    #[variant]
    #[flow(NA, R, GR, GR, GRW)]
    fn cuda(
        gpu: &Gpu,
        fails: Option<usize>,
        log: Option<&Vec<u32>>,
        bias: Option<GpuScalar<u32>>,
        from: Vec<GpuDense<u32>>,
        to: Vec<GpuDenseMut<u32>>,
    ) -> Result<()> {
        for (mut to, place) in to.into_iter().zip(0..) {
            let (mut to, by) = (to.values_mut(), log.map_or(0, hash) ^ place);
            // SAFETY: the arguments match the kernel, which touches the elements of a tile.
            unsafe { gpu.kernel(KERNELS, "stir")?.launch(LEN, (&mut to, by, LEN)) }?;
            if let Some(bias) = &bias {
                launch(gpu, "add_one", bias.as_slice(), to.reborrow())?;
            }
            for from in &from {
                launch(gpu, "add", from.values(), to.reborrow())?;
            }
        }
        end(fails)
    }
}

/// Its result goes into a scalar or an object.
#[component]
fn digest(from: &[&Matrix<u32>]) -> u32 {
    #[variant]
    #[flow(R)]
    fn serial(from: Vec<Dense<u32>>) -> u32 {
        hash(from.iter().flat_map(Dense::values))
    }

    #[variant]
    #[flow(GR)]
    fn cuda(_: &Gpu, from: Vec<GpuDense<u32>>) -> Result<u32> {
        let tiles = from.iter().map(|tile| tile.values().to_vec());
        Ok(hash(&tiles.collect::<Result<Vec<_>>>()?.concat()))
    }
}

#[component]
fn note(entry: &Object<u32>, log: &mut Object<Vec<u32>>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(entry: &u32, log: &mut Vec<u32>) {
        log.push(*entry);
    }

    #[variant]
    #[flow(R, RW)]
    fn cuda(_: &Gpu, entry: &u32, log: &mut Vec<u32>) {
        log.push(*entry);
    }
}

/// Sets a sparse matrix's values to a tile's, plus their own columns.
#[component]
fn compress(from: &Matrix<u32>, to: &mut Matrix<u32>) {
    #[variant]
    #[flow(R, W)]
    fn serial(from: Dense<u32>, mut to: CsrMut<u32>) {
        to.values_mut().copy_from_slice(from.values());
        add(to.columns(), to.values_mut());
    }

    #[variant]
    #[flow(GR, GW)]
    fn cuda(gpu: &Gpu, from: GpuDense<u32>, mut to: GpuCsrMut<u32>) -> Result<()> {
        to.values_mut().copy_from(from.values())?;
        launch(gpu, "add", to.columns(), to.values_mut())
    }
}

/// Adds a sparse matrix's values to a tile, and then the tile to them.
#[component]
fn exchange(sparse: &mut Matrix<u32>, tile: &mut Matrix<u32>) {
    #[variant]
    #[flow(RW, RW)]
    fn serial(mut sparse: CsrMut<u32>, mut tile: DenseMut<u32>) {
        add(sparse.values(), tile.values_mut());
        add(tile.values(), sparse.values_mut());
    }

    #[variant]
    #[flow(GRW, GRW)]
    fn cuda(gpu: &Gpu, mut sparse: GpuCsrMut<u32>, mut tile: GpuDenseMut<u32>) -> Result<()> {
        launch(gpu, "add", sparse.values(), tile.values_mut())?;
        launch(gpu, "add", tile.values(), sparse.values_mut())
    }
}

/// Fills each tile of a grid, which may be more than a GPU can hold.
#[component]
fn reset(start: u32, grid: &mut Tiles<u32>) {
    #[variant]
    #[flow(NA, W)]
    fn serial(start: u32, grid: Vec<DenseMut<u32>>) {
        (grid.into_iter().zip(start..)).for_each(|(tile, value)| tile.into_values().fill(value));
    }

    #[variant]
    #[flow(NA, GW)]
    fn cuda(_: &Gpu, start: u32, grid: Vec<GpuDenseMut<u32>>) -> Result<()> {
        let mut tiles = grid.into_iter().zip(start..);
        tiles.try_for_each(|(mut tile, value)| tile.values_mut().upload(&[value; LEN]))
    }
}

type Place = (usize, usize);

/// What a container holds when the steps run one after another, or the step that failed first.
type Contents = Result<Vec<u32>, usize>;

/// A container, and its model.
struct Paired<C>(C, Contents);

struct Program {
    rng: Rng,
    gpus: usize,
    grid: Tiles<u32>,
    /// By row and column.
    tiles: [[Contents; GRID]; GRID],
    sparse: Paired<Matrix<u32>>,
    log: Paired<Object<Vec<u32>>>,
    bias: Paired<Scalar<u32>>,
}

/// Leaves a call of so many tiles to the runtime, or sends it to the host or a GPU.
macro_rules! place {
    ($program:ident, $tiles:expr, $call:expr) => {{
        let fits = $program.gpus > 0 && $tiles <= MOST_FORCED;
        let call = $call.priority($program.rng.i32(-1..=2));
        match $program.rng.u32(..4) {
            0 => call.variant("serial"),
            1 | 2 if fits => call.gpu($program.rng.usize(..$program.gpus)),
            _ => call,
        }
    }};
}

fn columns() -> Vec<u32> {
    (0..LEN).map(|at| (at / SIDE + at % SIDE) as u32).collect()
}

impl Program {
    fn new(seed: u64, gpus: usize) -> Result<Self> {
        let offsets = (0..=LEN as u64).step_by(SIDE).collect();
        let sparse = Matrix::from_csr(SIDE, 2 * SIDE, offsets, columns(), vec![0; LEN])?;
        Ok(Self {
            rng: Rng::with_seed(seed),
            gpus,
            grid: Matrix::zeros(GRID * SIDE, GRID * SIDE)?.into_tiles(SIDE)?,
            tiles: [(); GRID].map(|()| [(); GRID].map(|()| Ok(vec![0; LEN]))),
            sparse: Paired(sparse, Ok(vec![0; LEN])),
            log: Paired(Object::default(), Ok(Vec::new())),
            bias: Paired(Scalar::new(0), Ok(vec![0])),
        })
    }

    fn step(&mut self, step: usize) {
        let at = self.any_tile();
        match self.rng.u32(..100) {
            0..45 => self.blend(None),
            45 => self.blend(Some(step)),
            46..62 => self.digest(),
            62..68 => self.compress(at),
            68..76 => self.exchange(at),
            76..80 => self.reset(),
            80..84 => {
                self.log.0.set(vec![step as u32]).unwrap();
                self.log.1 = Ok(vec![step as u32]);
            }
            _ => self.compare([at]),
        }
    }

    fn any_tile(&mut self) -> Place {
        (self.rng.usize(..GRID), self.rng.usize(..GRID))
    }

    /// A rectangle of none to four tiles, and those tiles.
    fn rectangle(&mut self) -> (impl variflow::TileSet + use<>, Vec<Place>) {
        let (top, left) = self.any_tile();
        let rows = top..GRID.min(top + [0, 1, 1, 1, 2, 2][self.rng.usize(..6)]);
        let cols = left..GRID.min(left + self.rng.usize(1..=2));
        let column = |col| rows.clone().map(move |row| (row, col));
        let places = cols.clone().flat_map(column).collect();
        ((rows, cols), places)
    }

    fn model_of(&self, places: &[Place]) -> Result<Vec<Vec<u32>>, usize> {
        let tiles = places.iter().map(|at| self.tiles[at.0][at.1].clone());
        tiles.collect()
    }

    fn blend(&mut self, fails: Option<usize>) {
        let (set, written) = self.rectangle();
        let read = Vec::from_iter((0..self.rng.usize(..4)).map(|_| self.any_tile()));
        let log = self.rng.bool().then_some(&self.log);
        let bias = self.rng.bool().then_some(&self.bias);
        let expected = (|| {
            let key = log.map_or(Ok(0), |log| log.1.as_ref().map(hash).map_err(|it| *it))?;
            let bias = bias.map_or(Ok(vec![0]), |bias| bias.1.clone())?;
            let (from, mut to) = (self.model_of(&read)?, self.model_of(&written)?);
            for (to, place) in to.iter_mut().zip(0..) {
                stir(to, key ^ place);
                from.iter().chain([&bias]).for_each(|from| add(from, to));
            }
            fails.map_or(Ok(to), Err)
        })();

        let mut lender = self.grid.lender();
        let (from, to) = (lender.read(&read).unwrap(), lender.write(set));
        if read.iter().any(|at| written.contains(at)) {
            return assert_eq!(to.unwrap_err().kind(), ErrorKind::InvalidInput);
        }
        let (log, bias, mut to) = (log.map(|it| &it.0), bias.map(|it| &it.0), to.unwrap());
        let call = blend::call(fails, log, bias, &from, &mut to);
        let task = place!(self, read.len() + written.len(), call).submit();
        if fails.is_some() {
            assert_eq!(task.wait().err().map(failed_step), expected.clone().err());
        }
        for (index, at) in written.into_iter().enumerate() {
            self.tiles[at.0][at.1] = expected.clone().map(|mut all| all.swap_remove(index));
        }
    }

    fn digest(&mut self) {
        let (set, read) = self.rectangle();
        let expected = self.model_of(&read).map(|all| vec![hash(&all.concat())]);
        let from = self.grid.select(set).unwrap();
        let call = place!(self, read.len(), digest::call(&from));
        if self.rng.bool() {
            return self.bias = Paired(call.submit_as_scalar(), expected);
        }
        let entry = call.submit_as_object();
        place!(self, 1, note::call(&entry, &mut self.log.0)).submit();
        self.log.1 = expected.and_then(|entry| Ok([self.log.1.clone()?, entry].concat()));
    }

    fn compress(&mut self, at: Place) {
        place!(self, 3, compress::call(&self.grid[at], &mut self.sparse.0)).submit();
        self.sparse.1 = self.tiles[at.0][at.1].clone();
        (self.sparse.1.iter_mut()).for_each(|values| add(&columns(), values));
    }

    fn exchange(&mut self, at: Place) {
        let call = exchange::call(&mut self.sparse.0, &mut self.grid[at]);
        place!(self, 3, call).submit();
        match (&mut self.sparse.1, &mut self.tiles[at.0][at.1]) {
            (Ok(sparse), Ok(tile)) => {
                add(sparse, tile);
                add(tile, sparse);
            }
            (Err(step), other) | (other, Err(step)) => *other = Err(*step),
        }
    }

    fn reset(&mut self) {
        let start = self.rng.u32(..1 << 30);
        place!(self, GRID * GRID, reset::call(start, &mut self.grid)).submit();
        for (row, col) in all_tiles() {
            self.tiles[row][col] = Ok(vec![start + (col * GRID + row) as u32; LEN]);
        }
    }

    /// Compares these tiles with the model, and one of the other containers.
    fn compare(&mut self, tiles: impl IntoIterator<Item = Place>) {
        for at in tiles {
            let found = self.grid[at].read().map(<[u32]>::to_vec);
            assert_eq!(found.map_err(failed_step), self.tiles[at.0][at.1]);
            let (found, expected) = match self.rng.u32(..3) {
                0 => (self.sparse.0.read().map(<[u32]>::to_vec), &self.sparse.1),
                1 => (self.log.0.read().cloned(), &self.log.1),
                _ => (self.bias.0.get().map(|it| vec![it]), &self.bias.1),
            };
            assert_eq!(&found.map_err(failed_step), expected);
        }
    }
}

fn all_tiles() -> impl Iterator<Item = Place> {
    (0..GRID * GRID).map(|at| (at % GRID, at / GRID))
}

fn failed_step(error: Error) -> usize {
    let text = error.to_string();
    let step = text
        .split_once("<step ")
        .and_then(|it| it.1.split_once('>'));
    step.and_then(|it| it.0.parse().ok()).expect(&text)
}

fn run(seed: u64, gpus: usize) {
    let mut program = Program::new(seed, gpus).unwrap();
    (0..400).for_each(|step| program.step(step));
    program.compare(all_tiles());
    variflow::wait_all().expect("every error has been seen");
}

#[test]
fn on_the_cpu() {
    for (cores, inline) in [("1", "1"), ("3", "1"), ("3", "0")] {
        let process = Isolated::new().env("VARIFLOW_CORES", cores);
        (process.env("VARIFLOW_INLINE", inline)).run(|| (0..10).for_each(|seed| run(seed, 0)));
    }
}

#[cfg(target_os = "linux")]
fn with_tight_memory(gpus: usize) {
    // Room for the largest forced call, with its scalar, and for half of the grid.
    let limit = (MOST_FORCED + 1) * LEN * size_of::<u32>();
    let process = Isolated::new().gpus(gpus);
    let process = process.env("VARIFLOW_GPU_MEMORY", limit.to_string());
    process.run_seeds(0..5, |seed| {
        run(seed, gpus);
        let mut devices = variflow::gpu::devices().into_iter();
        assert!(devices.all(|gpu| gpu.memory_in_use == 0));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn on_one_gpu_with_tight_memory() {
    with_tight_memory(1);
}

#[test]
#[cfg(target_os = "linux")]
fn on_two_gpus_with_tight_memory() {
    with_tight_memory(2);
}

#[test]
#[cfg(target_os = "linux")]
fn on_three_gpus_with_tight_memory() {
    with_tight_memory(3);
}

#[test]
#[cfg(target_os = "linux")]
fn on_two_gpus_with_room_for_everything() {
    Isolated::new().gpus(2).run_seeds(5..8, |seed| run(seed, 2));
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    testkit::nvrtc::assert_compiles(KERNELS, &["stir", "add", "add_one"]);
}

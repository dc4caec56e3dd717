//! Loading kernels, and launching them.

use std::fs;

use parking_lot::Mutex;

#[cfg(test)]
use super::bindings;
use super::{enter, stream_of};
use crate::error::{Error, Result, require};
use crate::ffi::{Handle, In, Out, Table, Text, export};
use crate::kernel::{self, Argument, Kernel, Module, Passing, Shape, Source};
use crate::machine::{Access, Address, Call, Sort, Work};
use crate::settings::SETTINGS;

static MODULES: Mutex<Table<(usize, &Module), 3>> = Mutex::new(Table::new());
static FUNCTIONS: Mutex<Table<Function, 4>> = Mutex::new(Table::new());

#[derive(Clone, Copy)]
struct Function {
    device: usize,
    module: Handle,
    kernel: &'static Kernel,
    most_shared_bytes: u32,
    launches: u64,
}

fn function_of(function: Handle) -> Result<Function> {
    let function = *FUNCTIONS.lock().get(function)?;
    MODULES.lock().get(function.module)?;
    Ok(function)
}

fn load(call: &mut Call, module: Out<Handle>, image: &str) -> Result {
    let device = call.current()?;
    call.takes_memory()?;
    let source = Source::from_image(image).ok_or(Error::InvalidImage)?;
    let file = kernel::build(&source).map_err(|_| Error::InvalidImage)?;
    module.set(MODULES.lock().insert((device, Module::load(&file))))
}

/// What a kernel may touch: the rest of each allocation that one of its arguments points into.
fn accesses(call: &mut Call, kernel: &Kernel, arguments: &[Argument]) -> Result<Vec<Access>> {
    let mut accesses = Vec::new();
    for (index, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate() {
        let writes = parameter.passing == Passing::Pointer;
        let words = match parameter.passing {
            Passing::Number => 0,
            _ => parameter.size / size_of::<Address>(),
        };
        for address in argument.words().take(words).filter(|&address| address != 0) {
            match call
                .memory
                .find(address)
                .map(|found| found.whole.end() - address)
            {
                Some(bytes) => accesses.push(Access::guess(address, bytes as usize, writes)),
                None if parameter.passing == Passing::Struct => {}
                None => {
                    let name = &kernel.name;
                    let problem = format!("argument {index} of `{name}` is not device memory");
                    return Err(call.misuse(problem));
                }
            }
        }
    }
    Ok(accesses)
}

export!(
    fn cuModuleLoadData(call: &mut Call, module: Out<Handle>, image: Text) {
        load(call, module, &image.text()?)
    }

    fn cuModuleLoad(call: &mut Call, module: Out<Handle>, path: Text) {
        let image = fs::read(path.text()?).map_err(|_| Error::FileNotFound)?;
        load(
            call,
            module,
            String::from_utf8_lossy(&image).trim_end_matches('\0'),
        )
    }

    fn cuModuleUnload(call: &mut Call, module: Handle) {
        let (device, _) = MODULES.lock().remove(module)?;
        call.working(device)
    }

    fn cuModuleGetFunction(call: &mut Call, function: Out<Handle>, module: Handle, name: Text) {
        let (device, loaded) = *MODULES.lock().get(module)?;
        call.working(device)?;
        function.set(FUNCTIONS.lock().insert(Function {
            device,
            module,
            kernel: loaded.kernel(&name.text()?).ok_or(Error::NotFound)?,
            most_shared_bytes: kernel::DEFAULT_SHARED_BYTES - SETTINGS.static_shared_bytes,
            launches: 0,
        }))
    }

    fn cuFuncGetAttribute(_call: &mut Call, value: Out<i32>, attribute: u32, function: Handle) {
        let function = function_of(function)?;
        value.set(match attribute {
            0 => kernel::MOST_THREADS as i32,
            1 => SETTINGS.static_shared_bytes as i32,
            4 => 32,     // NUM_REGS
            5 | 6 => 90, // PTX_VERSION, BINARY_VERSION
            8 => function.most_shared_bytes as i32,
            _ => 0,
        })
    }

    fn cuFuncSetAttribute(_call: &mut Call, function: Handle, attribute: u32, value: i32) {
        const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
        const PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;
        let mut functions = FUNCTIONS.lock();
        let function = functions.get(function)?;
        if attribute != PREFERRED_SHARED_MEMORY_CARVEOUT {
            require(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
            let most = kernel::MOST_SHARED_BYTES - SETTINGS.static_shared_bytes;
            require((0..=most as i32).contains(&value))?;
            function.most_shared_bytes = value as u32;
        }
        Ok(())
    }

    #[cfg(false)]
    fn cuFuncGetParamInfo(
        _call: &mut Call,
        function: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) {
        let parameters = &function_of(function)?.kernel.parameters;
        let wanted = parameters.get(index).ok_or(Error::InvalidValue)?;
        let after = |end: usize, p: &kernel::Parameter| end.next_multiple_of(p.alignment) + p.size;
        offset.set(parameters[..=index].iter().fold(0, after) - wanted.size)?;
        // The size is optional.
        size.set(wanted.size).or(Ok(()))
    }

    fn cuLaunchKernel(
        call: &mut Call,
        handle: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: In<In<u8>>,
        extra: usize,
    ) {
        let current = call.bound().ok_or(Error::InvalidContext)?;
        let stream = stream_of(call, stream)?;
        let Function {
            device,
            kernel,
            most_shared_bytes,
            launches,
            ..
        } = function_of(handle)?;
        if device != current || device != call.streams[stream].device {
            return Err(Error::InvalidHandle);
        }
        let shape = Shape {
            grid: [grid_x, grid_y, grid_z],
            block: [block_x, block_y, block_z],
            shared_bytes,
            reversed: (SETTINGS.seed ^ launches) % 2 == 1,
        };
        require(shape.is_valid() && shared_bytes <= most_shared_bytes && extra == 0)?;
        if launches == 0 {
            // A kernel may be loaded as late as this.
            call.takes_memory()?;
        }
        FUNCTIONS.lock().get(handle)?.launches += 1;

        let arguments = arguments
            .slice(kernel.parameters.len())?
            .iter()
            .zip(&kernel.parameters);
        let arguments = arguments.map(|(bytes, p)| bytes.slice(p.size).map(Argument::new));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let work = Work {
            sort: Sort::Kernel,
            name: kernel.name.clone(),
            accesses: accesses(call, kernel, &arguments)?,
            size: shape.threads(),
            run: Box::new(move || kernel::run(kernel, &shape, &arguments)),
        };
        call.enqueue(stream, work)
    }
);

//! The exports that are not NVIDIA's, for the tests' harness.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use crate::error::Error;
use crate::ffi::Text;
use crate::machine::{Injection, Machine};
use crate::nvrtc;

/// The folder that this library was built from, which tells it from other builds beside it.
#[unsafe(no_mangle)]
extern "C" fn variflow_emulator_source() -> *const c_char {
    concat!(env!("EMULATOR_SOURCE"), "\0").as_ptr().cast()
}

/// Obeys a command. The reply lasts until this thread's next command.
#[unsafe(no_mangle)]
extern "C" fn variflow_emulator_control(command: Text) -> *const c_char {
    thread_local!(static REPLY: RefCell<CString> = RefCell::default());
    let reply = obey(&command.text().unwrap_or_default());
    let reply = reply.unwrap_or_else(|| "error: no such command or device".into());
    REPLY.set(CString::new(reply).expect("a reply has no NUL"));
    REPLY.with_borrow(|reply| reply.as_ptr())
}

fn obey(command: &str) -> Option<String> {
    let mut machine = Machine::lock();
    let (verb, rest) = command.split_once(' ').unwrap_or((command, ""));
    let device = rest.parse().ok().filter(|&n| n < machine.devices.len());
    match verb {
        "counts" => return Some(machine.counts.lines(machine.bytes_in_use())),
        "reset" => machine.reset_counts(),
        "fault" => machine.faults.push(Injection::parse(rest)?),
        "heal" => machine.faults.clear(),
        "break" => machine.break_device(device?, Error::IllegalAddress),
        "hold" if rest == "compiler" => nvrtc::hold(),
        "release" if rest == "compiler" => nvrtc::release(),
        "hold" if rest == "memory" => machine.devices[0].take_free_memory(),
        "release" if rest == "memory" => machine.devices[0].foreign_bytes = 0,
        "hold" => machine.devices[device?].holds += 1,
        "release" => machine.release(device?),
        _ => return None,
    }
    Some(String::new())
}

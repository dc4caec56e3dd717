//! Reads the input as it is, and then in a second way that must agree.

#![no_main]

use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use variflow::linalg::Real;
use variflow::matrix_market::Reader;
use variflow_fuzz as _;

/// The default lets two lines claim half a gigabyte.
const SIZE_LIMIT: u64 = 1 << 10;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let plain = read::<f64>(bytes);
    // Only one second way for each input, to keep the runs short.
    match bytes.len() % 8 {
        // The fuzzer cannot guess a checksum, and without one no matrix is built.
        0 if !bytes.starts_with(b"\x1f\x8b") => assert_eq!(read::<f64>(&gzip(bytes)[..]), plain),
        1 | 2 => assert_eq!(read::<f64>(Trickle(bytes)), plain),
        _ => _ = read::<f32>(bytes),
    }
});

/// The rows, the columns and the bytes of the values.
fn read<T: Real>(input: impl Read) -> Option<(usize, usize, Vec<u8>)> {
    let reader = Reader::new().size_limit(SIZE_LIMIT);
    let matrix = reader.read_from::<T>(input, "input").ok()?;
    let values = bytemuck::cast_slice(matrix.read().unwrap()).to_vec();
    Some((matrix.rows(), matrix.cols(), values))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Puts the end of a read in the middle of everything.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(3).read(buffer)
    }
}

//! Undoes gzip and UTF-16. Both are told by their first bytes, whatever the file is called.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::read::MultiGzDecoder;

use super::problem::Problem;

type Input<'a> = Box<dyn Read + 'a>;

const GZIP: &[u8] = b"\x1f\x8b";

/// Packings that are recognised only to be named: where the signature is, the signature, the name.
const UNSUPPORTED: [(usize, &[u8], &str); 6] = [
    (0, GZIP, "gzipped more than once"),
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
    (0, b"PK\x03\x04", "a zip archive"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"BZh", "compressed with bzip2"),
];

/// The text in `input`, less its byte-order mark.
pub(super) fn text(input: &mut dyn Read) -> Result<Input<'_>, Problem> {
    let mut input: Input<'_> = Box::new(input);
    let mut head = take_head(&mut input)?;
    if head.starts_with(GZIP) {
        input = Box::new(Gzip(MultiGzDecoder::new(Cursor::new(head).chain(input))));
        head = take_head(&mut input)?;
    }
    for (at, signature, packing) in UNSUPPORTED {
        if head.get(at..at + signature.len()) == Some(signature) {
            let cause = format!("the file is {packing}: unpack it, and read the .mtx file inside");
            return Err(Problem::invalid(cause));
        }
    }
    let (mark, unit): (_, Option<Unit>) = match head[..] {
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let rest = Cursor::new(head.split_off(mark)).chain(input);
    Ok(match unit {
        None => Box::new(rest),
        Some(unit) => Box::new(Utf16(BufReader::new(rest), unit)),
    })
}

fn take_head(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(512).read_to_end(&mut head)?;
    Ok(head)
}

fn damaged(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Says that a failure lies in the compression, which the decoder's own messages do not.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        self.0.read(buffer).map_err(|error| match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof => {
                damaged(format!("the gzip data is damaged or cut short: {error}"))
            }
            _ => error,
        })
    }
}

type Unit = fn([u8; 2]) -> u16;

/// What Windows PowerShell's `>` writes. Only comments can hold more than ASCII, so the rest is `?`.
struct Utf16<R>(BufReader<R>, Unit);

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(input, unit) = self;
        if buffer.is_empty() || input.fill_buf()?.is_empty() {
            return Ok(0);
        }
        let count = (input.buffer().len() / 2).clamp(1, buffer.len());
        for byte in &mut buffer[..count] {
            let mut pair = [0; 2];
            input
                .read_exact(&mut pair)
                .map_err(|error| match error.kind() {
                    io::ErrorKind::UnexpectedEof => damaged("the UTF-16 text is cut short".into()),
                    _ => error,
                })?;
            *byte = u8::try_from(unit(pair))
                .ok()
                .filter(u8::is_ascii)
                .unwrap_or(b'?');
        }
        Ok(count)
    }
}

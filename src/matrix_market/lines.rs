//! Splits text into numbered lines and words, in constant memory.

use std::io::{self, Read};
use std::ops::Range;

use super::problem::Problem;

/// The longest line, in bytes. A comment may be longer, and loses its end.
const LONGEST: usize = 1 << 16;

/// The most bytes from one line of data to the next, so that endless comments end the reading.
const LONGEST_GAP: u64 = 64 << 20;

/// Lines that end in LF, CRLF or CR.
pub(super) struct Lines<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    number: u64,
    /// The last line ended in CR, so an LF that comes next ends no other.
    after_return: bool,
    /// How many bytes have been read, and how many of them lie up to the end of the last line of data.
    read: u64,
    after_data: u64,
}

/// A line that is not blank, less its indentation.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) number: u64,
    pub(super) text: &'a [u8],
}

impl<'a> Lines<'a> {
    pub(super) fn new(input: Box<dyn Read + 'a>) -> Self {
        Self {
            input,
            buffer: vec![0; 2 * LONGEST],
            unread: 0..0,
            number: 1,
            after_return: false,
            read: 0,
            after_data: 0,
        }
    }

    /// The next line that is not blank.
    pub(super) fn next_line(&mut self) -> Result<Option<Line<'_>>, Problem> {
        Ok(self.advance()?.map(|range| self.line(range)))
    }

    /// The next line that is neither blank nor a comment.
    pub(super) fn next_data(&mut self) -> Result<Option<Line<'_>>, Problem> {
        while let Some(range) = self.advance()? {
            if !starts_comment(self.buffer[range.start]) {
                self.after_data = self.read - self.unread.len() as u64;
                return Ok(Some(self.line(range)));
            }
        }
        Ok(None)
    }

    fn line(&self, range: Range<usize>) -> Line<'_> {
        let (number, text) = (self.number, &self.buffer[range]);
        Line { number, text }
    }

    fn advance(&mut self) -> Result<Option<Range<usize>>, Problem> {
        if !self.skip_blanks()? {
            return Ok(None);
        }
        let mut len = 0;
        loop {
            let rest = &self.buffer[self.unread.start + len..self.unread.end];
            let end = rest.iter().position(|&byte| byte == b'\n' || byte == b'\r');
            len += end.unwrap_or(rest.len());
            if len > LONGEST && !starts_comment(self.buffer[self.unread.start]) {
                let cause = format!("the line is longer than {LONGEST} bytes");
                return Err(Problem::invalid(cause).on_line(self.number));
            }
            if end.is_some() {
                break;
            }
            len = len.min(LONGEST);
            self.unread.end = self.unread.start + len;
            if !self.refill()? {
                break;
            }
        }
        self.unread.start += len;
        Ok(Some(self.unread.start - len..self.unread.start))
    }

    /// Steps over white space and counts the line ends in it. Returns whether any text follows.
    fn skip_blanks(&mut self) -> Result<bool, Problem> {
        while !self.unread.is_empty() || self.refill()? {
            let byte = self.buffer[self.unread.start];
            let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
            match byte {
                b'\n' if after_return => {}
                b'\n' | b'\r' => self.number += 1,
                _ if is_space(byte) => {}
                _ => return Ok(true),
            }
            self.unread.start += 1;
        }
        Ok(false)
    }

    /// Adds to what is unread, which is at most `LONGEST` bytes. Returns false at the end.
    fn refill(&mut self) -> Result<bool, Problem> {
        if self.read - self.after_data > LONGEST_GAP {
            let limit = LONGEST_GAP >> 20;
            let cause = format!("more than {limit} MiB of comments and blank space in a row");
            return Err(Problem::invalid(cause).on_line(self.number));
        }
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        loop {
            match self.input.read(&mut self.buffer[self.unread.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
                Ok(count) => {
                    self.unread.end += count;
                    self.read += count as u64;
                    return Ok(count > 0);
                }
            }
        }
    }
}

impl<'a> Line<'a> {
    pub(super) fn is_comment(self) -> bool {
        starts_comment(self.text[0])
    }

    /// The words, up to one that starts a comment.
    pub(super) fn words(self) -> impl Iterator<Item = &'a [u8]> {
        let words = self.text.split(|&byte| is_space(byte));
        words
            .filter(|word| !word.is_empty())
            .take_while(|word| !starts_comment(word[0]))
    }

    pub(super) fn invalid(self, cause: impl Into<String>) -> Problem {
        Problem::invalid(cause).on_line(self.number)
    }
}

/// Includes the vertical tab, and the Ctrl-Z with which DOS programs end a file.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c | 0x1a)
}

fn starts_comment(byte: u8) -> bool {
    byte == b'%' || byte == b'#'
}

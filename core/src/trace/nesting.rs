//! A limit on the nesting of JSON. The parser has none inside a field that it skips.

/// Follows a text byte by byte. It leaves bad syntax to the parser.
#[derive(Default)]
pub(crate) struct Nesting {
    depth: usize,
    is_quoted: bool,
    is_escaped: bool,
}

impl Nesting {
    /// How deep lists and objects may nest.
    pub(crate) const MOST: usize = 64;

    /// Takes the next byte, and returns whether the text is still within the limit.
    #[inline]
    pub(crate) fn admits(&mut self, byte: u8) -> bool {
        match (self.is_quoted, byte) {
            _ if self.is_escaped => self.is_escaped = false,
            (true, b'\\') => self.is_escaped = true,
            (_, b'"') => self.is_quoted = !self.is_quoted,
            (false, b'[' | b'{') => self.depth += 1,
            (false, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.depth <= Self::MOST
    }
}

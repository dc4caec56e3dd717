//! The body of a coordinate file: entries in any order, sorted into CSR by counting.

use bytemuck::Zeroable;

use super::banner::{Banner, Field, Symmetry};
use super::lines::{Line, Lines};
use super::number;
use super::problem::{Problem, quoted, try_push, try_zeros};
use super::size::Size;
use crate::Matrix;
use crate::linalg::Real;

/// Its indices count from zero.
#[derive(Clone, Copy)]
struct Entry<T> {
    row: u32,
    col: u32,
    value: T,
}

// SAFETY: zero bytes are a value of each field.
unsafe impl<T: Zeroable> Zeroable for Entry<T> {}

pub(super) fn read<T: Real>(
    lines: &mut Lines<'_>,
    banner: Banner,
    size: Size,
) -> Result<Matrix<T>, Problem> {
    let mut entries = Vec::new();
    while entries.len() < size.entries
        && let Some(line) = lines.next_data()?
    {
        let entry = parse(line, banner, &size).map_err(|cause| line.invalid(cause))?;
        try_push(&mut entries, entry)?;
    }
    size.expect_end(entries.len())?;
    skip_vectors(lines, &size)?;
    if let Some(line) = lines.next_data()? {
        size.expect_more(entries.len(), line)?;
    }
    if banner.symmetry != Symmetry::General {
        refuse_both_halves(&entries, size.rows)?;
        mirror(&mut entries, banner.symmetry)?;
    }
    // Most files are sorted by column or by row already, and then the second sort does it all.
    let is_sorted = entries.is_sorted_by_key(|entry| entry.col)
        || entries.is_sorted_by_key(|entry| (entry.row, entry.col));
    if !is_sorted {
        entries = sorted(&entries, size.cols, |entry| entry.col)?;
    }
    entries = sorted(&entries, size.rows, |entry| entry.row)?;
    compress(entries, &size)
}

/// Checks the vectors that follow the entries, so that a wrong count of entries does not pass.
fn skip_vectors(lines: &mut Lines<'_>, size: &Size) -> Result<(), Problem> {
    const WHAT: &str = "the right-hand side or first guess that the size line announces";
    for _ in 0..size.vectors * size.rows as u64 {
        let ended = || Problem::invalid(format!("the file ends before the end of {WHAT}"));
        let line = lines.next_data()?.ok_or_else(ended)?;
        let mut words = line.words();
        let (Some(row), Some(value), None) = (words.next(), words.next(), words.next()) else {
            let found = quoted(line.text);
            let cause = format!("expected an index and a value of {WHAT}, but found {found}");
            return Err(line.invalid(cause));
        };
        index(row, "row", size.rows)
            .and_then(|_| number::real::<f64>(value))
            .map_err(|cause| line.invalid(cause))?;
    }
    Ok(())
}

#[inline]
fn parse<T: Real>(line: Line<'_>, banner: Banner, size: &Size) -> Result<Entry<T>, String> {
    let malformed = || {
        let parts = match (size.omits_column, banner.field) {
            (false, Field::Number) => "a row, a column and a value",
            (false, Field::Pattern) => "only a row and a column in a `pattern` file",
            (true, Field::Number) => "an index and a value",
            (true, Field::Pattern) => "only an index in a `pattern` file",
        };
        format!("expected {parts}, but found {}", quoted(line.text))
    };
    let mut words = line.words();
    let mut word = |present: bool| match present {
        true => words.next().ok_or_else(malformed),
        false => Ok(&b"1"[..]),
    };
    let (row, col) = (word(true)?, word(!size.omits_column)?);
    let value = word(banner.field == Field::Number)?;
    if words.next().is_some() {
        return Err(malformed());
    }
    let row = index(row, "row", size.rows)?;
    let col = index(col, "column", size.cols)?;
    let value = number::real(value)?;
    if banner.symmetry == Symmetry::Skew && row == col && value != T::ZERO {
        return Err(format!(
            "a skew matrix has zeros on its diagonal, not {value}"
        ));
    }
    Ok(Entry { row, col, value })
}

#[inline]
fn index(word: &[u8], axis: &str, count: usize) -> Result<u32, String> {
    let cause = match number::whole(word) {
        Some(index) if (1..=count as u64).contains(&index) => return Ok(index as u32 - 1),
        Some(0) => "is out of range: indices start at 1".into(),
        Some(_) => format!("is out of range: the last {axis} is {count}"),
        None => format!("is not a whole number in the range 1 to {count}"),
    };
    Err(format!("{axis} index {} {cause}", quoted(word)))
}

/// Either triangle may hold an entry. If both do, the writer may have meant the sum or, more
/// likely, have listed the whole matrix.
fn refuse_both_halves<T: Real>(entries: &[Entry<T>], order: usize) -> Result<(), Problem> {
    let is_upper = |entry: &Entry<T>| entry.row < entry.col;
    if !(entries.iter().any(is_upper) && entries.iter().any(|entry| entry.row > entry.col)) {
        return Ok(());
    }
    let by_least = sorted(entries, order, |entry| entry.row.min(entry.col))?;
    let by_pair = sorted(&by_least, order, |entry| entry.row.max(entry.col))?;
    let opposite =
        |(a, b): &(&Entry<T>, &Entry<T>)| a.row != a.col && (a.row, a.col) == (b.col, b.row);
    let Some((entry, _)) = by_pair.iter().zip(by_pair.iter().skip(1)).find(opposite) else {
        return Ok(());
    };
    let (row, col) = (entry.row + 1, entry.col + 1);
    Err(Problem::invalid(format!(
        "both ({row}, {col}) and ({col}, {row}) are listed, but a symmetric or skew file lists \
         one of each pair: if it holds the whole matrix, its banner should say `general`"
    )))
}

fn mirror<T: Real>(entries: &mut Vec<Entry<T>>, symmetry: Symmetry) -> Result<(), Problem> {
    for listed in 0..entries.len() {
        let Entry { row, col, value } = entries[listed];
        if let Some(value) = symmetry.mirror(value).filter(|_| row != col) {
            let (row, col) = (col, row);
            try_push(entries, Entry { row, col, value })?;
        }
    }
    Ok(())
}

/// A stable counting sort by a key below `keys`.
fn sorted<T: Real>(
    entries: &[Entry<T>],
    keys: usize,
    key: impl Fn(&Entry<T>) -> u32,
) -> Result<Vec<Entry<T>>, Problem> {
    let mut places: Vec<usize> = try_zeros(keys)?;
    for entry in entries {
        places[key(entry) as usize] += 1;
    }
    let mut start = 0;
    for place in &mut places {
        start += std::mem::replace(place, start);
    }
    let mut sorted = try_zeros(entries.len())?;
    for entry in entries {
        let place = &mut places[key(entry) as usize];
        sorted[*place] = *entry;
        *place += 1;
    }
    Ok(sorted)
}

/// Sums repeated entries, in the file's order. `entries` is sorted by row and then by column.
fn compress<T: Real>(mut entries: Vec<Entry<T>>, size: &Size) -> Result<Matrix<T>, Problem> {
    entries.dedup_by(|next, kept| {
        let repeats = (next.row, next.col) == (kept.row, kept.col);
        if repeats {
            kept.value += next.value;
        }
        repeats
    });
    let mut offsets: Vec<u64> = try_zeros(size.rows + 1)?;
    let (mut columns, mut values) = (try_zeros(entries.len())?, try_zeros(entries.len())?);
    for (place, entry) in entries.iter().enumerate() {
        offsets[entry.row as usize + 1] += 1;
        (columns[place], values[place]) = (entry.col, entry.value);
    }
    for row in 0..size.rows {
        offsets[row + 1] += offsets[row];
    }
    Ok(Matrix::from_csr(
        size.rows, size.cols, offsets, columns, values,
    )?)
}

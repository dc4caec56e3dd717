//! The values that an integer may have, so that an index which is always in range needs no check.

use super::Value;
use super::value::c_type;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// All of `T`, if it is an integer.
    pub fn of<T: Value>() -> Option<Self> {
        let count = || 1_i128 << (8 * size_of::<T>());
        match c_type::<T>().chars().next()? {
            'u' => Some(Self::new(0, count() - 1)),
            'i' => Some(Self::new(-count() / 2, count() / 2 - 1)),
            _ => None,
        }
    }

    /// `None` if some of it would wrap as a `T`.
    pub fn within<T: Value>(self) -> Option<Self> {
        let all = Self::of::<T>()?;
        (all.low <= self.low && self.high <= all.high).then_some(self)
    }

    /// What the operation `name` may give for these operands, if it does not wrap.
    pub fn after(name: &str, operands: &[Self]) -> Option<Self> {
        Some(match (name, operands) {
            ("neg", &[a]) => Self::new(-a.high, -a.low),
            ("add", &[a, b]) => Self::new(a.low + b.low, a.high + b.high),
            ("sub", &[a, b]) => Self::new(a.low - b.high, a.high - b.low),
            ("mul", &[a, b]) if a.low >= 0 && b.low >= 0 => {
                Self::new(a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?)
            }
            ("div", &[a, b]) if a.low >= 0 && b.low > 0 => Self::new(0, a.high / b.low),
            ("rem", &[a, b]) if a.low >= 0 => Self::new(0, b.high.max(-b.low) - 1),
            ("rem_euclid", &[_, b]) => Self::new(0, b.high.max(-b.low) - 1),
            ("&", &[_, b]) if b.low >= 0 => Self::new(0, b.high),
            ("min", &[a, b]) => Self::new(a.low.min(b.low), a.high.min(b.high)),
            ("max", &[a, b]) => Self::new(a.low.max(b.low), a.high.max(b.high)),
            ("clamp", &[_, low, high]) => Self::new(low.low, high.high),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_every_result() {
        type Operation = fn(i128, i128) -> Option<i128>;
        let operations: [(&str, Operation); 9] = [
            ("add", i128::checked_add),
            ("sub", i128::checked_sub),
            ("mul", i128::checked_mul),
            ("div", i128::checked_div),
            ("rem", i128::checked_rem),
            ("rem_euclid", i128::checked_rem_euclid),
            ("&", |a, b| Some(a & b)),
            ("min", |a, b| Some(a.min(b))),
            ("max", |a, b| Some(a.max(b))),
        ];
        let rng = &mut fastrand::Rng::with_seed(1);
        for (name, operation) in operations {
            let mut checked = 0;
            for _ in 0..2000 {
                let [(a, x), (b, y)] = [(); 2].map(|()| {
                    let (value, [below, above]) =
                        (rng.i128(-9..20), [0; 2].map(|_| rng.i128(0..4)));
                    (Interval::new(value - below, value + above), value)
                });
                if let Some((all, result)) = Interval::after(name, &[a, b]).zip(operation(x, y)) {
                    assert!((all.low..=all.high).contains(&result), "{name} {x} {y}");
                    checked += 1;
                }
            }
            assert!(checked > 100, "{name}");
        }
    }
}

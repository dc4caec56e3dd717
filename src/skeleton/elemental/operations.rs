//! Writes CUDA C: operators and methods. Each gives the types of one family of them, and `name` is
//! a C operator or a function of the prelude.

use super::interval::Interval;
use super::value::{Bits, Float, Integer, Number, Primitive, c_type};
use super::{Emitter, Value, Var};

impl Emitter {
    fn function<T: Value, A: Value, R: Value>(
        &self,
        name: &str,
        first: Var<T>,
        rest: &[Var<A>],
    ) -> Var<R> {
        let rest = rest.iter().map(|&argument| self.text(argument));
        let arguments: Vec<_> = [self.text(first)].into_iter().chain(rest).collect();
        self.temporary(format_args!("{name}({})", arguments.join(", ")))
    }

    fn infix<T: Value, R: Value>(&self, name: &str, left: Var<T>, right: Var<T>) -> Var<R> {
        self.temporary(format_args!(
            "{} {name} {}",
            self.text(left),
            self.text(right)
        ))
    }

    /// What the operation `name` may give, if its operands are integers.
    fn range_of<T: Value>(&self, name: &str, first: Var<T>, rest: &[Var<T>]) -> Option<Interval> {
        let operands = [&first].into_iter().chain(rest).map(|&it| self.range(it));
        Interval::after(name, &operands.collect::<Option<Vec<_>>>()?)
    }

    /// Arithmetic that integers and floats share. It holds all that can panic in every profile.
    pub fn number<T: Number, const N: usize>(
        &self,
        name: &str,
        first: Var<T>,
        rest: [Var<T>; N],
    ) -> Var<T> {
        let is_integer = !c_type::<T>().starts_with('f');
        match (name, &rest[..]) {
            ("div" | "rem" | "div_euclid" | "rem_euclid", &[divisor]) if is_integer => {
                let may_fault = |divisor| divisor == 0.0 || divisor == -1.0;
                let (top, bottom) = (self.text(first), self.text(divisor));
                if self.known_value(divisor).is_none_or(may_fault) {
                    self.fault_if(format!("has_no_quotient({top}, {bottom})"));
                }
            }
            ("clamp", &[low, high]) => {
                let bounds = self.known_value(low).zip(self.known_value(high));
                if !bounds.is_some_and(|(low, high)| low < high) {
                    self.fault_if(format!("!({} <= {})", self.text(low), self.text(high)));
                }
            }
            _ => {}
        }
        let range = self.range_of(name, first, &rest);
        self.limit(self.function(name, first, &rest), range)
    }

    /// `-operand`.
    pub fn negate<T: Number>(&self, operand: Var<T>) -> Var<T> {
        self.number("neg", operand, [])
    }

    /// `!operand`.
    pub fn not<T: Bits>(&self, operand: Var<T>) -> Var<T> {
        self.function::<T, T, T>("invert", operand, &[])
    }

    /// `&`, `|` and `^`.
    pub fn bitwise<T: Bits>(&self, name: &str, left: Var<T>, [right]: [Var<T>; 1]) -> Var<T> {
        let range = self.range_of(name, left, &[right]);
        self.limit(self.infix(name, left, right), range)
    }

    /// `<<` and `>>`.
    pub fn shift<T: Integer, A: Integer>(
        &self,
        name: &str,
        left: Var<T>,
        right: [Var<A>; 1],
    ) -> Var<T> {
        self.function(name, left, &right)
    }

    /// `==`, `<` and the like.
    pub fn compare<T: Primitive>(
        &self,
        name: &str,
        left: Var<T>,
        [right]: [Var<T>; 1],
    ) -> Var<bool> {
        self.infix(name, left, right)
    }

    /// `operand as R`.
    pub fn cast<T: Primitive, R: Primitive>(&self, operand: Var<T>) -> Var<R> {
        let (from, to) = (c_type::<T>(), c_type::<R>());
        let saturates = from.starts_with('f') && !to.starts_with('f');
        let name = format!(
            "{}<{to}>",
            if saturates { "saturate" } else { "static_cast" }
        );
        let result = self.function::<T, T, R>(&name, operand, &[]);
        self.limit(result, self.range(operand))
    }

    /// A method from floats to a float.
    pub fn float<T: Float, const N: usize>(
        &self,
        name: &str,
        first: Var<T>,
        rest: [Var<T>; N],
    ) -> Var<T> {
        self.function(name, first, &rest)
    }

    /// A question about a float.
    pub fn float_test<T: Float>(
        &self,
        name: &str,
        operand: Var<T>,
        none: [Var<T>; 0],
    ) -> Var<bool> {
        self.function(name, operand, &none)
    }

    /// `powi`.
    pub fn float_power<T: Float>(&self, name: &str, base: Var<T>, power: [Var<i32>; 1]) -> Var<T> {
        self.function(name, base, &power)
    }

    /// `to_bits`.
    pub fn float_bits<T: Float>(
        &self,
        name: &str,
        operand: Var<T>,
        none: [Var<T>; 0],
    ) -> Var<T::Bits> {
        self.function(name, operand, &none)
    }

    /// `from_bits`.
    pub fn float_of_bits<T: Float>(&self, bits: Var<T::Bits>) -> Var<T> {
        self.function::<_, T, T>(&format!("bits<{}>", c_type::<T>()), bits, &[])
    }

    /// A method from integers to an integer.
    pub fn integer<T: Integer, const N: usize>(
        &self,
        name: &str,
        first: Var<T>,
        rest: [Var<T>; N],
    ) -> Var<T> {
        self.function(name, first, &rest)
    }

    /// A method of an integer that takes a count.
    pub fn integer_by<T: Integer>(
        &self,
        name: &str,
        first: Var<T>,
        count: [Var<u32>; 1],
    ) -> Var<T> {
        self.function(name, first, &count)
    }

    /// A count of an integer's bits.
    pub fn integer_count<T: Integer>(
        &self,
        name: &str,
        operand: Var<T>,
        none: [Var<T>; 0],
    ) -> Var<u32> {
        self.function(name, operand, &none)
    }
}

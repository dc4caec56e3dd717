//! Writes CUDA C: variables, control flow and functions.
//!
//! Every operation becomes a statement of its own, in the order in which Rust evaluates it, so
//! nothing hangs on C's order of evaluation, and an `if` or a block can stand for a value.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::marker::PhantomData;

use super::interval::Interval;
use super::value::{Integer, Literal, c_type};
use super::{Elemental, Inputs, Value, Var, Vars};
use crate::{Error, ErrorKind, Result};

/// The size of the prelude's `Bound`, in which a kernel receives its bound values.
pub const BOUND_WORDS: usize = 32;
/// How many addresses of scalars the prelude's `State` has.
pub const MOST_SCALARS: usize = 4;

/// A translation unit.
pub struct Program {
    pub source: String,
    /// Whether it may meet something on which Rust would panic.
    pub may_fault: bool,
}

/// Emits the statements of a function, given its parameters.
type Body<F> = fn(&Emitter, Vars<<F as Elemental>::Input>) -> Var<<F as Elemental>::Output>;

/// The C of one translation unit, as far as it has been written.
pub struct Emitter(RefCell<Unit>);

#[derive(Default)]
struct Unit {
    /// The text of each `Var`, and its value if it is a constant number.
    vars: Vec<(String, Option<f64>)>,
    /// What is known of the integers among them that are never assigned.
    ranges: HashMap<usize, Interval>,
    /// The functions that are finished, callees first.
    finished: String,
    known: HashMap<TypeId, Callee>,
    current: Function,
    bound_bytes: usize,
    scalars: usize,
    /// How many `#[elemental]` functions are being defined, one inside another.
    open_bodies: usize,
    may_fault: bool,
    mistake: Option<String>,
}

#[derive(Default)]
struct Function {
    parameters: String,
    body: String,
    depth: usize,
    may_fault: bool,
}

#[derive(Clone)]
struct Callee {
    name: String,
    may_fault: bool,
}

impl Emitter {
    pub(in crate::skeleton) fn new() -> Self {
        Self(RefCell::default())
    }

    /// Defines `F` as a function that a kernel can call by `name`.
    pub(in crate::skeleton) fn entry<F: Elemental>(&self, name: &str) {
        self.define::<F>(name.into(), F::emit);
    }

    /// The whole source, with `kernels` at its end.
    pub(in crate::skeleton) fn finish(self, kernels: &str) -> Result<Program> {
        let Unit {
            finished,
            may_fault,
            mistake,
            ..
        } = self.0.into_inner();
        if let Some(mistake) = mistake {
            return Err(Error::new(ErrorKind::Unavailable, mistake));
        }
        let prelude = include_str!("prelude.cuh");
        let source = format!("namespace vf {{\n\n{prelude}\n{finished}}}\n\n{kernels}");
        Ok(Program { source, may_fault })
    }

    fn define<F: Elemental>(&self, name: String, body: Body<F>) -> Callee {
        let caller = std::mem::take(&mut self.0.borrow_mut().current);
        self.leave::<_, ()>(body(self, F::Input::declare(self)));
        let unit = &mut *self.0.borrow_mut();
        let Function {
            parameters,
            body,
            may_fault,
            ..
        } = std::mem::replace(&mut unit.current, caller);
        let output = c_type::<F::Output>();
        let _ = writeln!(
            unit.finished,
            "VF {output} {name}(State& state{parameters}) {{\n{body}}}\n"
        );
        Callee { name, may_fault }
    }

    /// Calls `F`, which `body` defines the first time.
    pub fn call<F: Elemental>(
        &self,
        name: &str,
        input: Vars<F::Input>,
        body: Body<F>,
    ) -> Var<F::Output> {
        let known = self.0.borrow().known.get(&TypeId::of::<F>()).cloned();
        let callee = known.unwrap_or_else(|| {
            // Two modules may each have an `f`, and a Rust name may be no name in C.
            let letters: String = name.chars().filter(char::is_ascii).collect();
            let unique = self.var::<()>(String::new(), None).id;
            self.0.borrow_mut().open_bodies += 1;
            let callee = self.define::<F>(format!("f{unique}_{letters}"), body);
            self.0.borrow_mut().open_bodies -= 1;
            callee
        });
        self.0
            .borrow_mut()
            .known
            .insert(TypeId::of::<F>(), callee.clone());
        let result = F::Input::pass(self, input, |arguments| {
            let arguments = [&["state".to_owned()], arguments].concat().join(", ");
            self.temporary(format_args!("{}({arguments})", callee.name))
        });
        if callee.may_fault {
            self.fault_if("state.fault");
        }
        result
    }

    pub(super) fn parameter<T: Value>(&self, is_written: bool) -> Var<T> {
        let (var, reference) = (self.fresh(), if is_written { "&" } else { "" });
        let declaration = format!(", {}{reference} v{}", c_type::<T>(), var.id);
        self.0
            .borrow_mut()
            .current
            .parameters
            .push_str(&declaration);
        var
    }

    /// The next of the values that were given to `bind`.
    pub(super) fn bound<T: Value>(&self) -> Var<T> {
        self.refuse_inside_a_body();
        let offset = self.0.borrow().bound_bytes;
        self.0.borrow_mut().bound_bytes += size_of::<T>();
        if offset + size_of::<T>() > BOUND_WORDS * 8 {
            self.mistake(format!(
                "a kernel takes at most {} bytes of bound values",
                BOUND_WORDS * 8
            ));
        }
        self.copy(Var {
            offset: Some(offset),
            ..self.var("state.bound".into(), None)
        })
    }

    /// The next of the scalars that were given to `bind_scalar`.
    pub(super) fn scalar<T: Value>(&self) -> Var<T> {
        self.refuse_inside_a_body();
        let index = self.0.borrow().scalars;
        self.0.borrow_mut().scalars += 1;
        if index >= MOST_SCALARS {
            self.mistake(format!("a kernel reads at most {MOST_SCALARS} scalars"));
        }
        match size_of::<T>() {
            0 => self.zero(),
            _ => self.temporary(format_args!(
                "*(const {}*)state.scalars[{index}]",
                c_type::<T>()
            )),
        }
    }

    /// A body finds its callees by type, and a type alias can name a bound function there. No launch
    /// would pass that one's values.
    fn refuse_inside_a_body(&self) {
        if self.0.borrow().open_bodies > 0 {
            self.mistake("an elemental function cannot call a bound one".into());
        }
    }

    fn mistake(&self, mistake: String) {
        self.0.borrow_mut().mistake.get_or_insert(mistake);
    }

    fn line(&self, line: impl Display) {
        let function = &mut self.0.borrow_mut().current;
        let _ = writeln!(function.body, "{:1$}{line}", "", 4 * (function.depth + 1));
    }

    fn nested(&self, opening: impl Display, inside: impl FnOnce()) {
        self.line(format_args!("{opening} {{"));
        self.0.borrow_mut().current.depth += 1;
        inside();
        self.0.borrow_mut().current.depth -= 1;
        self.line("}");
    }

    fn var<T>(&self, text: String, number: Option<f64>) -> Var<T> {
        let vars = &mut self.0.borrow_mut().vars;
        vars.push((text, number));
        Var {
            id: vars.len() - 1,
            offset: None,
            start: None,
            ty: PhantomData,
        }
    }

    fn fresh<T>(&self) -> Var<T> {
        let id = self.0.borrow().vars.len();
        self.var(format!("v{id}"), None)
    }

    /// A C expression for the present value of `var`.
    pub(super) fn text<T: Value>(&self, var: Var<T>) -> String {
        let whole = self.0.borrow().vars[var.id].0.clone();
        match var.offset {
            _ if size_of::<T>() == 0 => "Unit()".into(),
            Some(_) => format!("get<{}>({whole}, {})", c_type::<T>(), self.offset(var)),
            None => whole,
        }
    }

    /// A C expression for where `var` lies in the variable that holds it.
    pub(super) fn offset<T>(&self, var: Var<T>) -> String {
        let offset = var.offset.unwrap_or(0);
        var.start
            .map_or(offset.to_string(), |start| format!("v{start} + {offset}"))
    }

    /// The values that `var` may have, if it is an integer.
    pub(super) fn range<T: Value>(&self, var: Var<T>) -> Option<Interval> {
        let known = self.0.borrow().ranges.get(&var.id).copied();
        known.or_else(Interval::of::<T>)
    }

    /// Notes that `var`, which is never assigned, is within `range`, unless that would wrap.
    pub(super) fn limit<T: Value>(&self, var: Var<T>, range: Option<Interval>) -> Var<T> {
        let range = range.and_then(Interval::within::<T>);
        let ranges = &mut self.0.borrow_mut().ranges;
        ranges.extend(range.map(|range| (var.id, range)));
        var
    }

    /// The value of `var`, if it is a constant number.
    pub(super) fn known_value<T>(&self, var: Var<T>) -> Option<f64> {
        self.0.borrow().vars[var.id].1
    }

    pub(super) fn temporary<T: Value>(&self, value: impl Display) -> Var<T> {
        let var = self.fresh();
        self.line(format_args!("{} v{} = {value};", c_type::<T>(), var.id));
        var
    }

    /// Leaves the function, and every one that called it, where Rust would panic.
    pub(super) fn fault_if(&self, condition: impl Display) {
        self.line(format_args!(
            "if ({condition}) {{ state.fault = true; return {{}}; }}"
        ));
        let unit = &mut *self.0.borrow_mut();
        (unit.may_fault, unit.current.may_fault) = (true, true);
    }

    /// A value that is known now.
    pub fn constant<T: Value>(&self, value: T) -> Var<T> {
        let literal = Literal::of(value);
        let range = literal.integer.map(|it| Interval::new(it, it));
        self.limit(self.var(literal.text, literal.number), range)
    }

    /// A value for code that is never reached.
    pub fn zero<T: Value>(&self) -> Var<T> {
        self.constant(T::zeroed())
    }

    /// A variable that is assigned later.
    pub fn variable<T: Value>(&self) -> Var<T> {
        self.temporary("{}")
    }

    /// A variable that starts with the present value of `from`.
    pub fn mutable<T: Value>(&self, from: Var<T>) -> Var<T> {
        self.temporary(self.text(from))
    }

    /// A variable that keeps the present value of `from`.
    pub fn copy<T: Value>(&self, from: Var<T>) -> Var<T> {
        self.limit(self.mutable(from), self.range(from))
    }

    /// `place = value`.
    pub fn assign<T: Value>(&self, place: Var<T>, value: Var<T>) -> Var<()> {
        let (whole, value) = (self.0.borrow().vars[place.id].0.clone(), self.text(value));
        match place.offset {
            // In Rust, `&mut CONSTANT` borrows a temporary.
            _ if size_of::<T>() == 0 || !whole.starts_with('v') => {}
            Some(_) => self.line(format!("set({whole}, {}, {value});", self.offset(place))),
            None => self.line(format_args!("{whole} = {value};")),
        }
        self.zero()
    }

    /// The field of `whole` that `find` points to.
    pub fn field<S: Value, T: Value>(&self, whole: Var<S>, find: fn(&S) -> *const T) -> Var<T> {
        let example = S::zeroed();
        let offset = find(&example)
            .addr()
            .wrapping_sub((&raw const example).addr());
        if offset.saturating_add(size_of::<T>()) > size_of::<S>() {
            let name = std::any::type_name::<S>();
            self.mistake(format!(
                "an elemental function uses a field that is outside `{name}`"
            ));
        }
        let offset = Some(whole.offset.unwrap_or(0).wrapping_add(offset));
        Var {
            id: whole.id,
            offset,
            start: whole.start,
            ty: PhantomData,
        }
    }

    /// `if condition { then } else { otherwise }`.
    pub fn branch<T: Value>(
        &self,
        condition: Var<bool>,
        then: impl FnOnce() -> Var<T>,
        otherwise: impl FnOnce() -> Var<T>,
    ) -> Var<T> {
        let result = if size_of::<T>() == 0 {
            self.zero()
        } else {
            self.variable()
        };
        self.nested(format!("if ({})", self.text(condition)), || {
            _ = self.assign(result, then())
        });
        self.nested("else", || _ = self.assign(result, otherwise()));
        result
    }

    /// `while condition { body }`.
    pub fn repeat_while(
        &self,
        condition: impl FnOnce() -> Var<bool>,
        body: impl FnOnce() -> Var<()>,
    ) -> Var<()> {
        self.nested("for (;;)", || {
            // C++ may assume that a loop with no side effect ends, and Rust may not.
            self.line(format_args!(r#"asm volatile("");"#));
            let condition = self.text(condition());
            self.line(format_args!("if (!{condition}) break;"));
            body();
        });
        self.zero()
    }

    /// `for counter in start..end { body }`, or `start..=end`.
    pub fn repeat_for<T: Integer>(
        &self,
        start: Var<T>,
        end: Var<T>,
        inclusive: bool,
        body: impl FnOnce(Var<T>) -> Var<()>,
    ) -> Var<()> {
        let ends = self.range(start).zip(self.range(end));
        let range =
            ends.map(|(start, end)| Interval::new(start.low, end.high - i128::from(!inclusive)));
        let counter = self.mutable(start);
        let (next, end, ty) = (self.text(counter), self.text(end), c_type::<T>());
        let step = format!("{next} = add({next}, {ty}(1))");
        let header = if inclusive {
            // The end may be the largest integer, which the counter never passes.
            let more = self.text(self.temporary::<bool>(format_args!("{next} <= {end}")));
            format!("for (; {more}; {more} = {next} < {end}, {step})")
        } else {
            format!("for (; {next} < {end}; {step})")
        };
        self.nested(header, || {
            _ = body(self.limit(self.mutable(counter), range))
        });
        self.zero()
    }

    /// `break`.
    pub fn break_loop<T: Value>(&self) -> Var<T> {
        self.line("break;");
        self.zero()
    }

    /// `continue`.
    pub fn continue_loop<T: Value>(&self) -> Var<T> {
        self.line("continue;");
        self.zero()
    }

    /// `return value`.
    pub fn leave<R: Value, T: Value>(&self, value: Var<R>) -> Var<T> {
        self.line(format!("return {};", self.text(value)));
        self.zero()
    }
}

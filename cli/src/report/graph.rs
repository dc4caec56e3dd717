//! The dependencies between a trace's calls, which follow from their order and their operands.

use std::collections::HashMap;
use std::fmt::Write;

use variflow_core::trace::{Call, Operand, Shared};

use crate::output::duration;

/// What a call does with a buffer. Neighbours that do the same run at once, unless they write.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    Read,
    Reduce,
    /// Commuting calls too, which also run one at a time.
    #[default]
    Write,
}

/// The latest calls on a buffer that may run at once, and the last to end of those before them.
#[derive(Default)]
struct Users {
    kind: Kind,
    calls: Vec<usize>,
    after: Option<usize>,
}

/// Gives `visit` each call's index, and those of the calls that it directly depends on.
///
/// Where many calls follow many, only the first is given them all, or the edges would be too many.
fn walk(tasks: &[Call], mut visit: impl FnMut(usize, &[usize])) {
    let mut users = HashMap::<u64, Users>::new();
    let (mut before, end) = (Vec::new(), |call: &usize| tasks[*call].interval.end());
    for (index, task) in tasks.iter().enumerate() {
        before.clear();
        for (Operand(buffer, _, access), shared) in task.uses() {
            let kind = match shared {
                Some(Shared::Reduce) => Kind::Reduce,
                _ if access.access().writes() => Kind::Write,
                _ => Kind::Read,
            };
            let users = users.entry(buffer).or_default();
            if kind == users.kind && kind != Kind::Write {
                before.extend(users.after);
            } else {
                let calls = users.calls.iter().copied();
                (users.kind, users.after) = (kind, calls.max_by(|a, b| end(a).total_cmp(&end(b))));
                before.append(&mut users.calls);
            }
            users.calls.push(index);
        }
        before.retain(|&other| other != index);
        before.sort_unstable();
        before.dedup();
        visit(index, &before);
    }
}

/// The chain of dependent calls whose run times add up to the most, from first to last.
pub fn critical_path(tasks: &[Call]) -> Vec<&Call> {
    // For each call, the longest chain that ends with it, and the call before it there.
    let mut chains: Vec<(f64, Option<usize>)> = Vec::with_capacity(tasks.len());
    let longest = |chains: &[(f64, _)], among: &mut dyn Iterator<Item = usize>| {
        among.max_by(|&a, &b| chains[a].0.total_cmp(&chains[b].0))
    };
    walk(tasks, |index, before| {
        let last = longest(&chains, &mut before.iter().copied());
        let start = last.map_or(0.0, |last| chains[last].0);
        chains.push((start + tasks[index].interval.seconds, last));
    });
    let end = longest(&chains, &mut (0..tasks.len()));
    let backwards = std::iter::successors(end, |&index| chains[index].1);
    let mut path: Vec<_> = backwards.map(|index| &tasks[index]).collect();
    path.reverse();
    path
}

pub fn dot(tasks: &[Call]) -> String {
    let mut text = String::from("digraph calls {\n  node [shape=box];\n");
    walk(tasks, |index, before| {
        let Call {
            component,
            variant,
            interval,
            ..
        } = &tasks[index];
        let (component, variant) = (quoted(component), quoted(variant));
        let time = duration(interval.seconds);
        let _ = writeln!(
            text,
            r#"  {index} [label="{component}\n{variant}, {time}"];"#
        );
        before
            .iter()
            .for_each(|other| _ = writeln!(text, "  {other} -> {index};"));
    });
    text + "}"
}

/// Graphviz reads backslashes and entities in a label.
fn quoted(name: &str) -> String {
    let name = name
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;");
    name.replace(char::is_control, "\u{fffd}")
}

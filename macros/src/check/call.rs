//! Checks the signature that `flow_call!` spells.

use quote::ToTokens;

use super::Argument;
use super::flow::pair;
use crate::parse::{CallInput, Callee};
use crate::report::Report;
use crate::tokens::text;

pub fn call(call: &CallInput, report: &mut Report) -> Option<Vec<Argument>> {
    let annotations: Vec<_> = call
        .arguments
        .iter()
        .map(|it| it.annotation.clone())
        .collect();
    let (arguments, is_valid) = report.passes(|report| {
        if let Callee::Kernel(_) = call.callee {
            for host in annotations
                .iter()
                .filter(|it| it.usage.is_some() && !it.on_device())
            {
                let message = format!(
                    "a kernel cannot reach the host's memory: write `G{}`",
                    host.name
                );
                report.error(host, message);
            }
        }
        let arguments = pair(&annotations, report)?;
        // In a closure an end has a name of its own.
        if !matches!(call.callee, Callee::Closure(_)) {
            for argument in &arguments {
                let Some((_, end)) = argument.end else {
                    continue;
                };
                let begin = &call.arguments[argument.position].expression;
                let end = &call.arguments[end].expression;
                if begin.to_token_stream().to_string() != end.to_token_stream().to_string() {
                    let begin = text(begin);
                    let message =
                        format!("this ends the range that `{begin}` begins: write `{begin}`");
                    report.error(end, message);
                }
            }
        }
        Some(arguments)
    });
    arguments.filter(|_| is_valid)
}

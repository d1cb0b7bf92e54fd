//! Simplifies a loop's recurrences by what is known on its back edge.
//!
//! An inclusive range, or an iterator that stops advancing at its end, leaves `i + (i < n) as usize`
//! where the loop repeats only if `i < n`. LLVM does not see that this is `i + 1`.

use crate::ir::effects::is_pure;
use crate::ir::flow::Loop;
use crate::ir::patterns::{Relation, comparison, constant, edge_conditions};
use crate::llvm::{Builder, Opcode, Value};

pub fn simplify(region: &Loop) {
    let branch = region.latch.terminator();
    let known = edge_conditions(region.latch, region.header).unwrap_or_default();
    let (builder, mut changed) = (Builder::before(branch), Vec::new());
    for phi in region.header.phis() {
        let next = phi.incoming_from(region.latch);
        if let Some(simpler) = substitute(&builder, next, &known, 3) {
            let index = phi.incoming().position(|edge| edge.1 == region.latch);
            phi.set_operand(index.expect("the latch is a predecessor") as u32, simpler);
            changed.push((phi, next));
        }
    }

    // After `i < n`, an inclusive range also tests `i + 1 <= n`.
    let [(first, truth), (second, other)] = known[..] else { return };
    let follows = |(first, truth), (second, other)| {
        let (Relation::Less { signed, strict: true }, a, b) = comparison(first, truth)? else {
            return None;
        };
        let (relation, c, d) = comparison(second, other)?;
        let steps = |from, to, by| {
            changed.contains(&(from, to)) && step(from, to, first, truth) == Some(by)
        };
        let is_next = (b == d && steps(a, c, 1)) || (a == c && steps(b, d, -1));
        (is_next && relation == Relation::Less { signed, strict: false }).then_some((first, truth))
    };
    if let Some((test, truth)) =
        follows((first, truth), (second, other)).or(follows((second, other), (first, truth)))
    {
        let repeats_if_true = region.latch.successors()[0] == region.header;
        branch.set_operand(0, if truth == repeats_if_true { test } else { builder.not(test) });
    }
}

/// What `next` adds to `phi` if `condition` has the value `truth`.
fn step(phi: Value, next: Value, condition: Value, truth: bool) -> Option<i128> {
    let by = (next.opcode() == Opcode::Add).then(|| next.operands().find(|&it| it != phi))??;
    let by = substitute(&Builder::before(next), by, &[(condition, truth)], 2)?;
    constant(by, true).filter(|_| next.operands().any(|it| it == phi))
}

/// A copy of `value` with the `known` conditions as constants, if it depends on any.
fn substitute(
    builder: &Builder,
    value: Value,
    known: &[(Value, bool)],
    depth: u32,
) -> Option<Value> {
    let truth = known.iter().find_map(|&(condition, truth)| {
        let holds = comparison(condition, truth);
        let is = |own| {
            (value == condition && own == truth)
                || (holds.is_some() && comparison(value, own) == holds)
        };
        [true, false].into_iter().find(|&own| is(own))
    });
    if let Some(truth) = truth {
        return Some(value.ty().constant(truth.into()));
    } else if depth == 0
        || !value.is_instruction()
        || !is_pure(value)
        || value.opcode() == Opcode::Freeze
    {
        return None;
    }
    let operands: Vec<_> =
        value.operands().map(|it| (it, substitute(builder, it, known, depth - 1))).collect();
    operands.iter().find_map(|it| it.1)?;
    let new =
        |operand| operands.iter().find(|it| it.0 == operand).and_then(|it| it.1).unwrap_or(operand);
    let operand = |index| new(value.operand(index));
    // The builder folds constants, but not in a copy.
    Some(match value.opcode() {
        opcode @ (Opcode::ZExt | Opcode::SExt) => builder.cast(opcode, operand(0), value.ty()),
        Opcode::Xor => builder.binary(Opcode::Xor, operand(0), operand(1)),
        Opcode::Select if operand(0).integer().is_some() => {
            operand(if operand(0).integer() == Some(1) { 1 } else { 2 })
        }
        _ => builder.copy(value, new),
    })
}

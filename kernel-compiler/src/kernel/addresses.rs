//! Splits the constant off each 32-bit index, so that neighbouring accesses share one address.
//!
//! LLVM's back end does the same, but it then adds up the rest of the index in 64 bits.

use super::aliasing::is_start_of_parameter;
use super::flow::Flow;
use super::patterns::{arithmetic, constant};
use crate::llvm::{Builder, Module, Opcode, Value};
use std::collections::HashMap;

/// The instruction set has 24 bits for an offset.
const MAX_CONSTANT: i128 = 1 << 16;

pub fn split_offsets(module: &Module) {
    for function in module.functions().filter(|it| !it.is_declaration()) {
        let Some(flow) = Flow::dominators(function) else { continue };
        let mut bases = HashMap::<_, Vec<Value>>::new();
        for address in flow.blocks.iter().flat_map(|block| block.instructions()) {
            let Some((parts, offset)) = parts(address) else { continue };
            let key = (address.operand(0), address.stride(), parts.clone());
            let known = bases.entry(key).or_default();
            // One in a block that only some iterations run is moved up to where both can see it.
            let nearby = known.iter().copied().find_map(|base| {
                let common = flow.common_dominator(base.block(), address.block());
                let is_ready =
                    |it: &Value| !it.is_instruction() || flow.dominates(it.block(), common);
                parts.iter().chain([&address.operand(0)]).all(is_ready).then_some((base, common))
            });
            let build = |builder: Builder| {
                let sum = parts.iter().copied().reduce(|a, b| {
                    let sum = builder.binary(Opcode::Add, a, b);
                    sum.set_nsw(parts.len() == 2);
                    sum
                });
                let index = builder.cast(Opcode::SExt, sum.expect("it has parts"), builder.int(64));
                builder.element(address, address.operand(0), index)
            };
            let base = match nearby {
                Some((base, common)) if common == base.block() => base,
                Some((base, common)) => {
                    let moved = build(Builder::before(common.terminator()));
                    base.replace(moved);
                    known.retain(|&it| it != base);
                    known.push(moved);
                    moved
                }
                None => {
                    known.push(build(Builder::before(address)));
                    known[known.len() - 1]
                }
            };
            address.replace(
                Builder::before(address)
                    .offset(base, (offset as u64).wrapping_mul(address.stride())),
            );
        }
    }
}

/// The variable terms of an address's index, whose sum does not wrap, and the constant.
fn parts(address: Value) -> Option<(Vec<Value>, i128)> {
    let is_simple = address.opcode() == Opcode::GetElementPtr && address.operands().count() == 2;
    let index = is_simple
        .then(|| address.operand(1))
        .filter(|it| it.is_instruction() && it.extends_sign())?;
    let sum = Some(index.operand(0)).filter(|it| it.ty().bits() == 32)?;
    let terms = |it: Value| match arithmetic(it) {
        Some((Opcode::Add, a, b)) if it.has_no_wrap(true) || it.is_disjoint_or() => Some([a, b]),
        _ => None,
    };
    let (mut parts, mut offset) = (Vec::new(), 0);
    for part in terms(sum).map_or(vec![sum], Vec::from) {
        match (constant(part, true), terms(part).and_then(|[a, b]| Some((a, constant(b, true)?)))) {
            (Some(number), _) => offset += number,
            (_, Some((rest, number))) => {
                parts.push(rest);
                offset += number;
            }
            _ => parts.push(part),
        }
    }
    // Taking a small constant from an index that is not negative can't wrap.
    let is_natural = address.has_nuw_offset() || is_start_of_parameter(address.operand(0));
    let least = if parts.len() == 1 { -MAX_CONSTANT } else { 0 };
    let is_exact = parts.len() == 1 || is_natural;
    let are_variable = !parts.is_empty() && parts.iter().all(|it| it.is_instruction());
    (is_exact && are_variable && (least..MAX_CONSTANT).contains(&offset)).then_some((parts, offset))
}

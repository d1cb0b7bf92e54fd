//! Splits the constant off each 32-bit index, so that neighbouring accesses share one address.
//!
//! LLVM's back end does the same, but it then adds up the rest of the index in 64 bits.

use super::aliasing::is_start_of_parameter;
use crate::ir::flow::Flow;
use crate::ir::patterns::{arithmetic, constant};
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
                parts
                    .terms
                    .iter()
                    .chain([&address.operand(0)])
                    .all(is_ready)
                    .then_some((base, common))
            });
            let build = |builder: Builder| {
                let sum = parts.terms.iter().copied().reduce(|a, b| {
                    let sum = builder.binary(Opcode::Add, a, b);
                    sum.set_nsw(parts.nsw);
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

/// An index as a sum that does not wrap.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Sum {
    /// One or two.
    terms: Vec<Value>,
    /// Whether they add up even as signed numbers, and not only modulo 2³².
    nsw: bool,
}

/// The variable part of an address's index, and the constant.
fn parts(address: Value) -> Option<(Sum, i128)> {
    let is_simple = address.opcode() == Opcode::GetElementPtr && address.operands().count() == 2;
    let index = is_simple
        .then(|| address.operand(1))
        .filter(|it| it.is_instruction() && it.extends_sign())?;
    let index = Some(index.operand(0)).filter(|it| it.ty().bits() == 32)?;
    let addends = |it: Value| match arithmetic(it) {
        Some((Opcode::Add, a, b)) => Some(([a, b], it.has_no_wrap(true) || it.is_disjoint_or())),
        _ => None,
    };
    let (all, nsw) = addends(index).map_or((vec![index], true), |(all, nsw)| (all.into(), nsw));
    let (mut sum, mut offset) = (Sum { terms: Vec::new(), nsw }, 0);
    for part in all {
        let inner = addends(part).and_then(|([a, b], nsw)| Some((a, constant(b, true)?, nsw)));
        match constant(part, true) {
            Some(number) => offset += number,
            None => {
                let (term, number, nsw) = inner.unwrap_or((part, 0, true));
                (offset, sum.nsw) = (offset + number, sum.nsw && nsw);
                sum.terms.push(term);
            }
        }
    }
    // Taking a small constant from an index that is not negative can't wrap.
    let is_natural = address.has_nuw_offset() || is_start_of_parameter(address.operand(0));
    let is_exact = (sum.nsw && sum.terms.len() == 1) || (is_natural && offset >= 0);
    let are_variable = !sum.terms.is_empty() && sum.terms.iter().all(|it| it.is_instruction());
    (is_exact && are_variable && offset.abs() < MAX_CONSTANT).then_some((sum, offset))
}

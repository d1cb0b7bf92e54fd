//! Rewrites the fast copy as its plan says: in 32 bits, and with reciprocals for divisions.

use super::plan::Plan;
use crate::ir::patterns::{arithmetic, clamp, intrinsic};
use crate::ir::{cfg, parameters};
use crate::llvm::{Block, Builder, Module, Opcode, Predicate, Value};
use kernel_image::precondition::Reciprocal;
use std::collections::HashMap;

/// What has been proved of an instruction.
#[derive(Clone, Copy, PartialEq)]
pub enum Narrowing {
    /// A sum or a product fits an `i32`, as do its operands.
    Arithmetic,
    /// The result fits an `i32`, and only the operands' low halves affect it.
    Truncated,
    /// The operands of a minimum, a maximum or a saturating subtraction fit an `i32`.
    Intrinsic,
    /// A clamp from zero has a value and a limit that fit an `i32`, and the limit is not negative.
    Clamp,
    /// What `zext` extends is not negative.
    Extension,
    /// The operands compare as their low halves do.
    Comparison,
    /// An argument fits a `u32`.
    Argument,
    /// Both operands fit a `u32`.
    Division,
    /// What is converted to a float fits an `i32`, and means the same as one.
    Conversion,
}

impl Narrowing {
    /// Whether the result fits an `i32`.
    pub fn is_signed(self) -> bool {
        matches!(
            self,
            Self::Arithmetic | Self::Truncated | Self::Intrinsic | Self::Clamp | Self::Extension
        )
    }
}

struct Rewriter<'a> {
    module: &'a Module<'a>,
    /// The low half of each value that has been rewritten.
    low: HashMap<Value, Value>,
}

/// `blocks` are in reverse postorder. `verdict` is the address of the host's `Verdict`, if there is
/// one.
pub fn apply(module: &Module, plan: &Plan, blocks: &[Block], verdict: Option<Value>) {
    let mut rewriter = Rewriter { module, low: HashMap::new() };
    let (mut replacements, mut phis) = (Vec::new(), Vec::new());
    let instructions: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
    for old in instructions {
        let (narrowing, builder) = (plan.narrowed.get(&old).copied(), Builder::before(old));
        let new = match (plan.divisions.get(&old).zip(verdict), narrowing) {
            (Some((&index, verdict)), _) => {
                let word = builder.offset(verdict, 8 * (1 + index as u64));
                rewriter.divide(&builder, old, word, plan.divisors[index].1)
            }
            (None, Some(_)) if old.opcode() == Opcode::Phi => {
                let new = builder.phi(builder.int(32));
                phis.push((old, new));
                new
            }
            (None, Some(narrowing)) => rewriter.rewrite(&builder, old, narrowing),
            (None, None) => continue,
        };
        let is_signed = narrowing.is_some_and(Narrowing::is_signed);
        let position = old
            .block()
            .instructions()
            .skip_while(|&it| it != old)
            .find(|it| it.opcode() != Opcode::Phi);
        let builder = Builder::before(position.expect("a block has a terminator"));
        let extension = if is_signed { Opcode::SExt } else { Opcode::ZExt };
        replacements.push((old, builder.cast(extension, new, old.ty())));
        if new.ty().bits() == 32 {
            rewriter.low.insert(old, new);
        }
    }
    for (old, new) in phis {
        for (value, from) in old.incoming() {
            let again = new.incoming().find(|edge| edge.1 == from).map(|edge| edge.0);
            let low =
                again.unwrap_or_else(|| rewriter.low(&Builder::before(from.terminator()), value));
            new.add_incoming(low, from);
        }
    }
    // The builder may have folded an instruction into one that is itself replaced.
    for (old, new) in replacements.iter().rev() {
        old.replace_uses(*new);
    }
    replacements.into_iter().for_each(|(old, _)| old.erase());
    plan.checks.iter().for_each(|check| cfg::fold_branch(check.block, check.next));
}

impl Rewriter<'_> {
    fn low(&self, builder: &Builder, value: Value) -> Value {
        let ty = builder.int(32);
        match (self.low.get(&value), value.opcode()) {
            (Some(&low), _) => low,
            _ if value.ty() == ty => value,
            (_, opcode @ (Opcode::ZExt | Opcode::SExt)) if value.operand(0).ty().bits() <= 32 => {
                let narrow = value.operand(0);
                builder.cast(opcode, self.low.get(&narrow).copied().unwrap_or(narrow), ty)
            }
            // LLVM would undo the narrowing of what starts from a truncation.
            _ if parameters::read_by(value).is_some() => {
                let load = builder.load(ty, value.operand(0));
                load.set_alignment(value.alignment().min(4));
                load
            }
            _ => builder.cast(Opcode::Trunc, value, ty),
        }
    }

    fn rewrite(&self, builder: &Builder, old: Value, narrowing: Narrowing) -> Value {
        let low = |index| self.low(builder, old.operand(index));
        let ty = builder.int(32);
        let call = |name: &str, a, b| {
            let callee = self.module.declare(&format!("llvm.{name}.i32"), ty.function(&[ty, ty]));
            builder.call(callee, &[a, b])
        };
        match (narrowing, arithmetic(old)) {
            (Narrowing::Arithmetic, Some((opcode, a, b))) => {
                let new = builder.binary(opcode, self.low(builder, a), self.low(builder, b));
                if new.is_instruction() {
                    new.set_nsw(true);
                    if old.has_no_wrap(false) {
                        new.set_nuw();
                    }
                }
                new
            }
            (Narrowing::Comparison, _) => builder.compare(old.predicate(), low(0), low(1)),
            (Narrowing::Conversion, _) => builder.cast(Opcode::SIToFP, low(0), old.ty()),
            (Narrowing::Extension, _) => low(0),
            (Narrowing::Argument, _) => self.low(builder, old),
            (Narrowing::Division, _) => {
                let opcode = if is_remainder(old) { Opcode::URem } else { Opcode::UDiv };
                builder.binary(opcode, low(0), low(1))
            }
            (Narrowing::Intrinsic, _) => {
                call(&intrinsic(old).expect("the plan saw it"), low(0), low(1))
            }
            (Narrowing::Clamp, _) => {
                let (value, most) = clamp(old).expect("the plan saw it");
                let least = call("smin", self.low(builder, value), self.low(builder, most));
                call("smax", least, ty.zero())
            }
            _ if old.opcode() == Opcode::Select => builder.select(old.operand(0), low(1), low(2)),
            _ => builder.binary(old.opcode(), low(0), low(1)),
        }
    }

    /// `word` is the address of the divisor's reciprocal.
    fn divide(&self, builder: &Builder, old: Value, word: Value, form: Reciprocal) -> Value {
        let bits = if form == Reciprocal::Estimate64 { 64 } else { 32 };
        let (ty, double) = (builder.int(bits), builder.int(2 * bits));
        let operand = |index| {
            if bits == 64 { old.operand(index) } else { self.low(builder, old.operand(index)) }
        };
        let widen = |value| builder.cast(Opcode::ZExt, value, double);
        let (dividend, divisor) = (operand(0), operand(1));
        let shift = match form {
            Reciprocal::Exact31 => {
                let shift = builder.load(ty, builder.offset(word, 4));
                widen(builder.binary(Opcode::And, shift, ty.constant(63)))
            }
            _ => double.constant(bits.into()),
        };
        // Each use of an undefined value may see another.
        let dividend =
            if form == Reciprocal::Exact31 { dividend } else { builder.freeze(dividend) };
        let product = builder.binary(Opcode::Mul, widen(dividend), widen(builder.load(ty, word)));
        let quotient =
            builder.cast(Opcode::Trunc, builder.binary(Opcode::LShr, product, shift), ty);
        let remainder =
            builder.binary(Opcode::Sub, dividend, builder.binary(Opcode::Mul, quotient, divisor));
        let (result, step) =
            if is_remainder(old) { (remainder, None) } else { (quotient, Some(ty.constant(1))) };
        if form == Reciprocal::Exact31 {
            return result;
        }
        let corrected = match step {
            Some(one) => builder.binary(Opcode::Add, quotient, one),
            None => builder.binary(Opcode::Sub, remainder, divisor),
        };
        builder.select(builder.compare(Predicate::Uge, remainder, divisor), corrected, result)
    }
}

fn is_remainder(division: Value) -> bool {
    matches!(division.opcode(), Opcode::URem | Opcode::SRem)
}

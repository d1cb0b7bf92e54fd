//! The several ways in which optimised IR spells one integer operation or condition.

use crate::llvm::{Block, Opcode, Predicate, Value};

/// The width of a scalar integer that the passes reason about.
pub fn integer_bits(value: Value) -> Option<u32> {
    let ty = value.ty();
    Some(ty.bits()).filter(|bits| ty.scalar() == ty && (1..=64).contains(bits))
}

/// The number that a constant stands for.
pub fn constant(value: Value, signed: bool) -> Option<i128> {
    let (unused, raw) = (64 - integer_bits(value)?, value.integer()?);
    Some(if signed { ((raw << unused) as i64 >> unused).into() } else { raw.into() })
}

/// The name of the LLVM intrinsic that this calls, without its prefix and its type.
pub fn intrinsic(value: Value) -> Option<String> {
    let name = value.callee()?.name();
    Some(name.strip_prefix("llvm.")?.rsplit_once('.')?.0.into())
}

/// `Add`, `Sub` or `Mul`, which wraps, with its operands.
pub fn arithmetic(value: Value) -> Option<(Opcode, Value, Value)> {
    let bits = integer_bits(value).filter(|_| value.is_instruction())?;
    match value.opcode() {
        opcode @ (Opcode::Add | Opcode::Sub | Opcode::Mul) => {
            Some((opcode, value.operand(0), value.operand(1)))
        }
        Opcode::Or if value.is_disjoint_or() => {
            Some((Opcode::Add, value.operand(0), value.operand(1)))
        }
        Opcode::Shl => {
            let count = value.operand(1).integer().filter(|&count| count < (bits - 1).into())?;
            Some((Opcode::Mul, value.operand(0), value.ty().constant(1 << count)))
        }
        Opcode::Xor if constant(value.operand(1), true) == Some(-1) => {
            Some((Opcode::Sub, value.operand(1), value.operand(0)))
        }
        Opcode::ExtractValue if value.field() == 0 => {
            let call = value.operand(0);
            Some((checked_operation(call)?.0, call.operand(0), call.operand(1)))
        }
        _ => None,
    }
}

/// What a `with.overflow` intrinsic computes, and whether it is signed.
pub fn checked_operation(call: Value) -> Option<(Opcode, bool)> {
    let name = intrinsic(call)?;
    let opcode = match name.strip_suffix(".with.overflow")?.get(1..)? {
        "add" => Opcode::Add,
        "sub" => Opcode::Sub,
        "mul" => Opcode::Mul,
        _ => return None,
    };
    Some((opcode, name.starts_with('s')))
}

/// The conditions that `condition` having the value `truth` amounts to, each with its own value.
pub fn conjuncts(condition: Value, truth: bool) -> Vec<(Value, bool)> {
    let is = |index, known: bool| condition.operand(index).integer() == Some(known.into());
    let both = |a, b| [a, b].map(|index| conjuncts(condition.operand(index), truth)).concat();
    match condition.opcode() {
        Opcode::And if truth => both(0, 1),
        Opcode::Or if !truth => both(0, 1),
        Opcode::Select if truth && is(2, false) => both(0, 1),
        Opcode::Select if !truth && is(1, true) => both(0, 2),
        Opcode::Xor if is(1, true) => conjuncts(condition.operand(0), !truth),
        _ => vec![(condition, truth)],
    }
}

/// What is known on the edge between two blocks, or `None` if `from` ends in a `switch`.
pub fn edge_conditions(from: Block, to: Block) -> Option<Vec<(Value, bool)>> {
    let branch = Some(from.terminator()).filter(|it| it.opcode() == Opcode::Br)?;
    Some(match from.successors()[..] {
        [then, otherwise] if then != otherwise => conjuncts(branch.operand(0), to == then),
        _ => Vec::new(),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Equal,
    Unequal,
    Less { signed: bool, strict: bool },
}

/// How the operands of an `icmp` relate if it has the value `truth`. The lesser comes first.
pub fn comparison(value: Value, truth: bool) -> Option<(Relation, Value, Value)> {
    use Predicate::*;
    let predicate = (value.opcode() == Opcode::ICmp).then(|| value.predicate())?;
    let (a, b) = (value.operand(0), value.operand(1));
    match predicate {
        Unknown => None,
        Eq | Ne if (predicate == Eq) == truth => Some((Relation::Equal, a, b)),
        Eq | Ne => Some((Relation::Unequal, a, b)),
        _ => {
            let signed = matches!(predicate, Slt | Sle | Sgt | Sge);
            let strict = matches!(predicate, Ult | Ugt | Slt | Sgt) == truth;
            let ascends = matches!(predicate, Ult | Ule | Slt | Sle) == truth;
            let (a, b) = if ascends { (a, b) } else { (b, a) };
            Some((Relation::Less { signed, strict }, a, b))
        }
    }
}

/// Whether one edge's test is `i + c < n`, and the other's is the same with a smaller constant.
pub fn implies(stronger: (Block, Block), weaker: (Block, Block)) -> bool {
    let parts = |(from, to)| {
        let [(condition, truth)] = edge_conditions(from, to)?[..] else { return None };
        let (Relation::Less { signed: false, strict: true }, index, len) =
            comparison(condition, truth)?
        else {
            return None;
        };
        let sum = arithmetic(index).filter(|_| index.has_no_wrap(false) || index.is_disjoint_or());
        Some(match sum.and_then(|(opcode, a, b)| Some((opcode, a, constant(b, false)?))) {
            Some((Opcode::Add, base, offset)) => (base, len, offset),
            _ => (index, len, 0),
        })
    };
    matches!((parts(stronger), parts(weaker)), (Some(a), Some(b)) if (a.0, a.1) == (b.0, b.1) && a.2 > b.2)
}

/// The value and the limit of `if value < 0 { 0 } else { umin(value, limit) }`.
pub fn clamp(select: Value) -> Option<(Value, Value)> {
    let (relation, value, zero) = comparison(select.operand(0), true)?;
    let least = Some(select.operand(2)).filter(|&it| intrinsic(it).as_deref() == Some("umin"))?;
    let is_clamp = relation == Relation::Less { signed: true, strict: true }
        && [zero, select.operand(1)].iter().all(|it| it.integer() == Some(0));
    let at = least.arguments().into_iter().position(|it| it == value).filter(|_| is_clamp)?;
    Some((value, least.operand(1 - at as u32)))
}

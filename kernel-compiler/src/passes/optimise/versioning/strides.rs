//! Values that advance by a constant in each iteration, and the loads that walk through memory.

use crate::ir::flow::Loop;
use crate::ir::parameters;
use crate::ir::patterns::{arithmetic, constant};
use crate::llvm::{Opcode, Value};

/// What each iteration adds to an integer or an address.
pub fn step(region: &Loop, value: Value) -> Option<i128> {
    advance(region, value, None, 12)
}

/// `signed` is set where the value is extended, and so must not wrap.
fn advance(region: &Loop, value: Value, signed: Option<bool>, depth: u32) -> Option<i128> {
    if !region.defines(value) {
        return Some(0);
    }
    let of = |value, signed| advance(region, value, signed, depth.checked_sub(1)?);
    let is_exact =
        |it: Value| signed.is_none_or(|signed| it.has_no_wrap(signed) || it.is_disjoint_or());
    let is_offset = |it: Value| it.opcode() == Opcode::GetElementPtr && it.operands().count() == 2;
    match (value.opcode(), arithmetic(value).filter(|_| is_exact(value))) {
        (_, Some((Opcode::Add, a, b))) => of(a, signed)?.checked_add(of(b, signed)?),
        (_, Some((Opcode::Sub, a, b))) => of(a, signed)?.checked_sub(of(b, signed)?),
        (_, Some((_, a, b))) => of(a, signed)?.checked_mul(constant(b, signed != Some(false))?),
        (Opcode::SExt | Opcode::ZExt, _) if signed.is_none() => {
            of(value.operand(0), Some(value.extends_sign()))
        }
        (Opcode::GetElementPtr, _) if is_offset(value) && value.operand(1).ty().bits() == 64 => {
            of(value.operand(0), None)?
                .checked_add(of(value.operand(1), None)?.checked_mul(value.stride().into())?)
        }
        (Opcode::Phi, _) if value.block() == region.header => {
            let next = Some(value.incoming_from(region.latch)).filter(|&it| region.defines(it))?;
            match arithmetic(next) {
                Some((Opcode::Add, own, by)) if own == value && is_exact(next) => {
                    constant(by, signed != Some(false))
                }
                None if is_offset(next) && next.operand(0) == value => {
                    constant(next.operand(1), true)?.checked_mul(next.stride().into())
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// A guess at whether an address is a multiple of `width` in the loop's first iteration. It is
/// one if the sizes among the arguments are.
pub fn seems_aligned(region: &Loop, address: Value, width: i128) -> bool {
    offset(region, address, 1, width, 12).is_some_and(|it| it % width == 0)
}

/// The constant part of `value * scale`, if the rest is likely a multiple of `width`.
fn offset(region: &Loop, value: Value, scale: i128, width: i128, depth: u32) -> Option<i128> {
    let of =
        |value, scale: i128| offset(region, value, scale % width, width, depth.checked_sub(1)?);
    if let Some(number) = constant(value, true) {
        return Some(number * scale % width);
    } else if scale == 0 || parameters::read_by(value).is_some() {
        return Some(0);
    }
    match (value.opcode(), arithmetic(value)) {
        (_, Some((Opcode::Add, a, b))) => Some(of(a, scale)? + of(b, scale)?),
        (_, Some((Opcode::Sub, a, b))) => Some(of(a, scale)? - of(b, scale)?),
        (_, Some((_, a, b))) => match constant(b, true) {
            Some(by) => of(a, scale * by),
            None => [a, b].into_iter().any(|it| of(it, scale) == Some(0)).then_some(0),
        },
        (Opcode::SExt | Opcode::ZExt | Opcode::Trunc | Opcode::AddrSpaceCast, _) => {
            of(value.operand(0), scale)
        }
        (Opcode::GetElementPtr, _) if value.is_instruction() && value.operands().count() == 2 => {
            Some(
                of(value.operand(0), scale)?
                    + of(value.operand(1), scale * i128::from(value.stride()))?,
            )
        }
        (Opcode::IntToPtr, _) => Some(0),
        (Opcode::Phi, _) if value.block() == region.header => {
            of(value.incoming_from(region.preheader), scale)
        }
        _ => None,
    }
}

//! Lets later passes see through a parameter that is an `Option` of buffers.
//!
//! Such a parameter is made in a branch, so its address is `phi(argument, null)` and its length is
//! `phi(argument, undef)`. Alias scopes and versioning know only arguments. An absent payload's bytes
//! can be read all the same, so each phi gives way to the argument itself, read ahead of the branch.
//!
//! A view is a reference to the thread's copy of its argument. Merged with null, it would keep that
//! copy in local memory, so loads through it go straight to the copy.

use crate::ir::markers::{READ_ONLY, UNALIASED};
use crate::ir::{entry, parameters};
use crate::llvm::{Builder, Module, Opcode, Predicate, TypeKind, Value};

/// Whether this is what an absent `Option` has in place of an address or a length.
pub fn is_absent(value: Value) -> bool {
    value.is_undefined() || is_null(value)
}

fn is_null(value: Value) -> bool {
    match value.opcode() {
        Opcode::AddrSpaceCast => is_null(value.operand(0)),
        _ => value.ty().kind() == TypeKind::Pointer && value.integer() == Some(0),
    }
}

/// The operand from which a buffer's address is made without reading anything else.
fn made_from(address: Value) -> Option<Value> {
    let is_step = matches!(address.opcode(), Opcode::AddrSpaceCast | Opcode::IntToPtr)
        || [READ_ONLY, UNALIASED].contains(&&*address.callee_name());
    (is_step && address.is_instruction()).then(|| address.operand(0))
}

/// Whether it is a fixed address in one of the thread's own variables.
fn is_local(address: Value) -> bool {
    let variable = base(address);
    variable.opcode() == Opcode::Alloca
        && Some(variable.block()) == variable.function().blocks().next()
}

fn is_argument(value: Value) -> bool {
    is_local(value)
        || parameters::read_by(value).is_some()
        || made_from(value).is_some_and(is_argument)
}

/// Whether it is the address of a buffer or a view, which is never null.
fn is_address(value: Value) -> bool {
    is_local(value)
        || made_from(value).is_some_and(|from| value.opcode() == Opcode::Call || is_address(from))
}

/// The one argument that `phi` is wherever it is not absent.
fn argument_of(phi: Value) -> Option<Value> {
    let mut present = phi.operands().filter(|&it| !is_absent(it));
    let first = present.next().filter(|&it| is_argument(it))?;
    let has_null = phi.operands().any(is_null);
    (present.all(|it| it == first) && (!has_null || is_address(first))).then_some(first)
}

/// Reads an argument again. A load gets none of the facts that held only where it was present.
fn read_again(builder: &Builder, kernel: Value, value: Value) -> Value {
    if let Some(offset) = parameters::read_by(value) {
        let load = builder.load(value.ty(), builder.offset(kernel.param(1), offset));
        load.set_alignment(value.alignment());
        return load;
    }
    if value.opcode() == Opcode::Alloca {
        return value;
    }
    let from = read_again(builder, kernel, value.operand(0));
    builder.copy(value, |operand| if operand == value.operand(0) { from } else { operand })
}

/// Makes each test of `address` against null a test of `is_present`.
fn replace_null_tests(address: Value, is_present: Value) {
    for user in address.users() {
        match user.opcode() {
            Opcode::AddrSpaceCast => replace_null_tests(user, is_present),
            Opcode::ICmp if is_null(user.operand(1)) => match user.predicate() {
                Predicate::Ne => user.replace(is_present),
                Predicate::Eq => user.replace(Builder::before(user).not(is_present)),
                _ => {}
            },
            _ => {}
        }
    }
}

/// Returns whether the kernel has such a parameter, and so needs optimising again.
pub fn expose(module: &Module) -> bool {
    let kernel = entry::of(module);
    // The first leaves selects for the second.
    replace_phis(kernel) | bypass_selects(kernel)
}

/// What `address` is a constant offset from.
fn base(address: Value) -> Value {
    let is_constant_offset = address.opcode() == Opcode::GetElementPtr
        && address.has_nuw_offset()
        && address.operands().skip(1).all(|it| it.integer().is_some());
    if is_constant_offset { base(address.operand(0)) } else { address }
}

/// Makes each load from `address`, or at an offset from it, a load from `to`.
fn redirect_loads(address: Value, to: Value) {
    for user in address.users() {
        match user.opcode() {
            Opcode::Load => user.set_operand(0, to),
            Opcode::GetElementPtr => {
                let moved = |operand| if operand == address { to } else { operand };
                redirect_loads(user, Builder::before(user).copy(user, moved));
            }
            _ => {}
        }
    }
}

fn bypass_selects(kernel: Value) -> bool {
    let mut is_changed = false;
    for select in Vec::from_iter(kernel.instructions().filter(|it| it.opcode() == Opcode::Select)) {
        let [condition, first, second] = [0, 1, 2].map(|at| select.operand(at));
        let (copy, absent) = if is_null(base(first)) { (second, first) } else { (first, second) };
        if !is_local(copy) || !is_null(base(absent)) {
            continue;
        }
        redirect_loads(select, copy);
        if is_null(absent) {
            let is_present =
                if copy == first { condition } else { Builder::before(select).not(condition) };
            replace_null_tests(select, is_present);
        }
        is_changed = true;
    }
    is_changed
}

fn replace_phis(kernel: Value) -> bool {
    let phis = kernel.blocks().flat_map(|block| block.phis());
    let found = Vec::from_iter(phis.filter_map(|phi| Some((phi, argument_of(phi)?))));
    if !found.iter().any(|&(_, argument)| is_address(argument)) {
        return false;
    }
    let ahead = Builder::before(kernel.blocks().next().expect("it has a body").terminator());
    for (phi, argument) in found {
        let mut value = read_again(&ahead, kernel, argument);
        if let Some(null) = phi.operands().find(|&it| is_null(it)) {
            let builder = Builder::before(phi);
            let is_present = builder.phi(builder.int(1));
            for (incoming, block) in Vec::from_iter(phi.incoming()) {
                is_present
                    .add_incoming(builder.int(1).constant((!is_null(incoming)).into()), block);
            }
            replace_null_tests(phi, is_present);
            let after_phis = phi.block().instructions().find(|it| it.opcode() != Opcode::Phi);
            let builder = Builder::before(after_phis.expect("a block has a terminator"));
            value = builder.select(is_present, value, null);
        } else {
            let frozen = phi.users().into_iter().filter(|it| it.opcode() == Opcode::Freeze);
            frozen.for_each(|it| it.replace(value));
        }
        phi.replace(value);
    }
    true
}

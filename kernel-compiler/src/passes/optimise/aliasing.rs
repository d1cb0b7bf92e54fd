//! Tells LLVM what the borrows of a launch's arguments guarantee.
//!
//! Nothing writes what a `&[T]` parameter refers to, and no two writable parameters overlap. So a
//! slot's value can stay in a register across loads and across stores to other buffers.

use super::{checks, optional};
use crate::ir::flow::Flow;
use crate::ir::markers::{READ_ONLY, READ_ONLY_ARGUMENT, UNALIASED};
use crate::ir::parameters;
use crate::llvm::{Builder, Module, Opcode, Scope, Value};
use std::collections::HashSet;

/// The parameter that an address comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    ReadOnly,
    /// With its offset among the arguments.
    Writable(u64),
}

fn origin(address: Value) -> Option<Origin> {
    let (mut seen, mut pending, mut origin) = (HashSet::new(), vec![address], None);
    while let Some(value) = pending.pop() {
        match value.opcode() {
            _ if !seen.insert(value) || optional::is_absent(value) => {}
            Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::IntToPtr => {
                pending.push(value.operand(0))
            }
            Opcode::Phi => pending.extend(value.operands()),
            Opcode::Select => pending.extend(value.operands().skip(1)),
            _ => {
                let own = match &*value.callee_name() {
                    READ_ONLY => Origin::ReadOnly,
                    UNALIASED => Origin::Writable(parameters::read_by(value.operand(0))?),
                    _ => return None,
                };
                if origin.replace(own).is_some_and(|other| other != own) {
                    return None;
                }
            }
        }
    }
    origin
}

pub fn is_read_only(address: Value) -> bool {
    origin(address) == Some(Origin::ReadOnly)
}

/// Whether this is the address of a slice parameter's first element.
pub fn is_start_of_parameter(address: Value) -> bool {
    match address.opcode() {
        Opcode::AddrSpaceCast | Opcode::IntToPtr => is_start_of_parameter(address.operand(0)),
        _ => [READ_ONLY, UNALIASED].contains(&&*address.callee_name()),
    }
}

/// Marks every use of each argument that the kernel declares to be the address of read-only memory.
pub fn mark_declared(module: &Module) {
    for call in module.calls(READ_ONLY_ARGUMENT) {
        let offset =
            parameters::read_by(call.operand(0)).filter(|_| call.operand(0).ty().bits() == 64);
        let loads = call.function().instructions();
        let is_same =
            |it: &Value| parameters::read_by(*it) == offset && it.ty() == call.operand(0).ty();
        for load in loads.filter(|it| offset.is_some() && is_same(it)).collect::<Vec<_>>() {
            let (builder, ty) = (Builder::before(load), load.ty());
            let copy = builder.copy(load, |operand| operand);
            let marker = module.declare(READ_ONLY, ty.function(&[ty]));
            let marked = builder.call(marker, &[copy]);
            marked.set_pure();
            marker.add_attribute("speculatable");
            load.replace(marked);
        }
        call.erase();
    }
}

fn address(access: Value) -> Option<Value> {
    match access.opcode() {
        Opcode::Load | Opcode::AtomicRMW | Opcode::AtomicCmpXchg => Some(access.operand(0)),
        Opcode::Store => Some(access.operand(1)),
        _ => None,
    }
}

/// Gives each access its alias scopes. Barriers and fences have none, so nothing moves across them.
pub fn add_scopes(module: &Module) {
    let scope = |origin| match origin {
        Origin::ReadOnly => Scope::named(module.context, "read-only"),
        Origin::Writable(offset) => Scope::named(module.context, &format!("writable {offset}")),
    };
    let offsets =
        module.calls(UNALIASED).into_iter().filter_map(|it| parameters::read_by(it.operand(0)));
    let mut offsets: Vec<_> = offsets.collect();
    offsets.sort_unstable();
    offsets.dedup();
    for function in module.functions() {
        let polled = polled(function);
        for (access, address) in function.instructions().filter_map(|it| Some((it, address(it)?))) {
            // An atomic may order the accesses to other buffers, but not to memory that never changes.
            let own = origin(address).filter(|_| access.is_plain() && !polled.contains(&access));
            let others = offsets.iter().map(|&it| Origin::Writable(it)).filter(|_| own.is_some());
            let others = others.chain([Origin::ReadOnly]).filter(|&it| Some(it) != own);
            let is_load = access.opcode() == Opcode::Load;
            if own.is_some() || !is_load {
                access.add_scopes(own.map(scope), &others.map(scope).collect::<Vec<_>>());
            }
        }
    }
}

/// The loads of writable memory that decide whether a loop ends. One that stayed in a register
/// would turn a spin on a slot into a loop that never ends.
fn polled(function: Value) -> HashSet<Value> {
    let writable = |it: &Value| it.opcode() == Opcode::Load && !is_read_only(it.operand(0));
    let Some(flow) = Flow::of(function) else {
        return function.instructions().filter(writable).collect();
    };
    let mut polled = HashSet::new();
    for region in &flow.loops {
        let leaves = |block: &&_| {
            checks::Check::of(**block).is_none()
                && block.successors().iter().any(|&it| !region.contains(it))
        };
        let mut pending: Vec<_> =
            region.blocks.iter().filter(leaves).map(|it| it.terminator()).collect();
        let mut seen = HashSet::new();
        while let Some(value) = pending.pop() {
            if region.defines(value) && seen.insert(value) {
                polled.extend(Some(value).filter(writable));
                pending.extend(value.operands());
            }
        }
    }
    polled
}

/// Turns each copy of an aligned value out of read-only memory into loads of up to 16 bytes, which
/// can then use the read-only cache.
pub fn widen_copies(module: &Module) {
    const MAX_BYTES: u64 = 256;
    // Nothing that is written overlaps read-only memory.
    let is_copy =
        |name: &str| name.starts_with("llvm.memcpy.") || name.starts_with("llvm.memmove.");
    let copies = module.functions().filter(|it| is_copy(&it.name()));
    for copy in copies.flat_map(Value::calls) {
        let (to, from, align) =
            (copy.operand(0), copy.operand(1), copy.argument_alignment(1).min(16));
        let is_small = |len: &u64| *len <= MAX_BYTES && len.is_multiple_of(align.into());
        let Some(len) = copy.operand(2).integer().filter(is_small) else { continue };
        if copy.operand(3).integer() != Some(0)
            || !is_read_only(from)
            || len / u64::from(align) > 16
        {
            continue;
        }
        let builder = Builder::before(copy);
        let ty = if align > 4 { builder.int(32).vector(align / 4) } else { builder.int(8 * align) };
        for at in (0..len).step_by(align as usize) {
            let piece = builder.load(ty, builder.offset(from, at));
            piece.set_alignment(align);
            builder
                .store(piece, builder.offset(to, at))
                .set_alignment(align.min(copy.argument_alignment(0)));
        }
        copy.erase();
    }
}

/// Sends read-only loads through the read-only cache, and removes the markers.
///
/// That cache needs memory that nothing writes from the kernel's start on. A kernel that
/// `starts_early` can't use it, since the kernel before may then still be writing its inputs.
pub fn finish(module: &Module, starts_early: bool) {
    for load in module.instructions().filter(|it| it.opcode() == Opcode::Load && it.is_plain()) {
        if !starts_early && is_read_only(load.operand(0)) {
            load.set_invariant();
        }
    }
    module.calls(READ_ONLY_ARGUMENT).into_iter().for_each(Value::erase);
    for call in [READ_ONLY, UNALIASED].into_iter().flat_map(|it| module.calls(it)) {
        call.replace(call.operand(0));
    }
}

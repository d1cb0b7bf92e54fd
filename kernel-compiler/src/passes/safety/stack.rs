//! Keeps a kernel within its stack, since an overflow on a GPU destroys the context.
//!
//! The driver sizes the stack itself unless the kernel recurses or calls through a pointer. Then
//! the runtime does, from the estimates made here. Each function on a cycle of calls also compares
//! the stack pointer with a limit, and panics while there is still room to.
//!
//! Only ptxas knows a frame's true size. So the limit leaves a margin that is an upper bound on all
//! that can be pushed between one check and the next.

use crate::error::{Error, Result};
use crate::ir::address_space::{self, GLOBAL_SPACE};
use crate::ir::{cfg, entry};
use crate::llvm::{Block, Builder, Linkage, Module, Opcode, Value};
use crate::passes::lower::message::Messages;
use crate::util::graph;
use kernel_image::Stack;
use kernel_image::contract::abi::{MAX_LOCAL_BYTES, STACK_LIMIT};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy)]
struct Frame {
    variables: u64,
    /// With the registers that are live across its calls, and the return address.
    likely: u64,
    /// With all its registers spilled.
    most: u64,
}

impl Frame {
    fn of(function: Value, debug: bool) -> Self {
        let variables = variable_bytes(function);
        let (across_calls, anywhere) = live_bytes(function);
        // For a debugger, every value has a slot in the frame.
        let spills = if debug { 16 * function.instructions().count() as u64 } else { 0 };
        Self {
            variables,
            likely: (variables + across_calls + spills / 2 + 32).next_multiple_of(16),
            most: variables + 2 * anywhere + spills + 512,
        }
    }
}

fn variable_bytes(function: Value) -> u64 {
    let slots = function.instructions().filter(|slot| slot.opcode() == Opcode::Alloca);
    slots.fold(0, |end, slot| {
        end.next_multiple_of(slot.alignment().max(1).into()) + slot.allocated_bytes()
    })
}

/// The most bytes of registers that are live across a call, and at any point.
fn live_bytes(function: Value) -> (u64, u64) {
    let is_register = |value: &Value| {
        value.is_parameter() || (value.is_instruction() && value.opcode() != Opcode::Alloca)
    };
    let bytes = |value: Value| function.size_of(value.ty()).next_multiple_of(4);
    let (mut live_out, mut most) = (HashMap::<Block, HashSet<Value>>::new(), (0, 0));
    let mut pending = Vec::from_iter(function.blocks());
    while let Some(block) = pending.pop() {
        let mut live = live_out.entry(block).or_default().clone();
        let mut total: u64 = live.iter().copied().map(bytes).sum();
        let (phis, rest): (Vec<_>, Vec<_>) =
            block.instructions().partition(|it| it.opcode() == Opcode::Phi);
        for instruction in rest.into_iter().rev() {
            total -= live.take(&instruction).map_or(0, bytes);
            if is_call(instruction) {
                most.0 = most.0.max(total);
            }
            total += instruction
                .operands()
                .filter(is_register)
                .filter(|&it| live.insert(it))
                .map(bytes)
                .sum::<u64>();
            most.1 = most.1.max(total);
        }
        phis.iter().for_each(|phi| _ = live.remove(phi));
        for before in block.predecessors() {
            let passed =
                phis.iter().flat_map(|phi| phi.incoming()).filter(|&(_, from)| from == before);
            let out = live_out.entry(before).or_default();
            let known = out.len();
            out.extend(
                live.iter().copied().chain(passed.map(|(value, _)| value).filter(is_register)),
            );
            if out.len() > known && !pending.contains(&before) {
                pending.push(before);
            }
        }
    }
    most
}

/// Whether it calls a function with a body, directly or through a pointer.
fn is_call(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| match callee.is_function() {
        true => !callee.is_declaration(),
        false => callee.assembly().is_none(),
    })
}

struct Calls {
    /// A call through a pointer may reach any function whose address is taken.
    callees: HashMap<Value, Vec<Value>>,
    any_indirect: bool,
}

impl Calls {
    fn of(functions: &[Value]) -> Self {
        let is_taken = |function: &Value| function.users().len() > function.calls().len();
        let taken = Vec::from_iter(functions.iter().copied().filter(is_taken));
        let mut calls = Self { callees: HashMap::new(), any_indirect: false };
        for &function in functions {
            let called =
                function.instructions().filter(|&it| is_call(it)).filter_map(Value::callee);
            let (mut direct, indirect): (Vec<_>, Vec<_>) = called.partition(|it| it.is_function());
            if !indirect.is_empty() {
                calls.any_indirect = true;
                direct.extend(&taken);
            }
            calls.callees.insert(function, direct);
        }
        calls
    }

    /// For each function, the most bytes on a chain of calls from it that ends at the first
    /// function that is `checked`. `order` has callees first, except within cycles.
    fn depths(
        &self,
        order: &[Value],
        checked: &HashSet<Value>,
        size: impl Fn(Value) -> u64,
    ) -> HashMap<Value, u64> {
        let mut depths = HashMap::new();
        for &function in order {
            let below = |it: &Value| if checked.contains(it) { size(*it) } else { depths[it] };
            let deepest = self.callees[&function].iter().map(below).max();
            depths.insert(function, size(function) + deepest.unwrap_or(0));
        }
        depths
    }
}

/// Refuses a frame that no GPU has room for. With `messages`, also adds the checks, and says what
/// the runtime must provide.
pub fn guard(
    module: &Module,
    messages: Option<&mut Messages>,
    debug: bool,
) -> Result<Option<Stack>> {
    let functions = Vec::from_iter(module.functions().filter(|it| !it.is_declaration()));
    let (entry, calls) = (entry::of(module), Calls::of(&functions));
    let components = graph::components(&functions, |function| calls.callees[&function].clone());
    let checked =
        HashSet::from_iter(graph::on_cycles(&components, |it| calls.callees[&it].contains(&it)));
    let order = components.concat();

    let least = calls.depths(&order, &checked, variable_bytes).into_values().max().unwrap_or(0);
    if least > MAX_LOCAL_BYTES {
        return Err(Error::kernel(format!(
            "has {least} bytes of local variables, and a GPU thread has room for {MAX_LOCAL_BYTES}\n\
             keep the large arrays in a buffer"
        )));
    }
    let Some(messages) = messages.filter(|_| calls.any_indirect || !checked.is_empty()) else {
        return Ok(None);
    };

    let frames: HashMap<_, _> = functions.iter().map(|&it| (it, Frame::of(it, debug))).collect();
    let most = calls.depths(&order, &checked, |it| frames[&it].most);
    let likely = calls.depths(&order, &checked, |it| frames[&it].likely);
    let stack = Stack {
        frame: checked.iter().map(|it| frames[it].likely).max().unwrap_or(0) as u32,
        fixed: (likely[&entry] - frames[&entry].likely) as u32,
        margin: checked
            .iter()
            .map(|it| most[it])
            .fold(most[&entry] - frames[&entry].variables, u64::max) as u32,
    };
    if !checked.is_empty() {
        let in_order = functions.iter().copied().filter(|function| checked.contains(function));
        insert_checks(module, in_order, messages);
    }
    Ok(Some(stack))
}

fn insert_checks(module: &Module, functions: impl Iterator<Item = Value>, messages: &mut Messages) {
    let (context, word) = (module.context, module.context.int(32));
    let limit = module.add_variable(STACK_LIMIT, word, GLOBAL_SPACE, 4);
    limit.initialise(word.zero(), true);
    limit.set_linkage(Linkage::External);
    // Each thread's stack has the same addresses, so all write the same value.
    let floor = address_space::shared_variable(module, "stack_floor", word, 4);

    let builder = Builder::before(cfg::after_allocas(entry::of(module)));
    let lowest = "{ .reg .b32 %top; stacksave.u32 %top; sub.u32 $0, %top, $1; }";
    builder
        .store(builder.assembly(word, lowest, "=r,r", true, &[builder.load(word, limit)]), floor);

    for function in functions {
        let start = cfg::after_allocas(function);
        let (head, line) =
            (start.block(), function.instructions().find(|it| it.frames().next().is_some()));
        let (body, overflow) = (cfg::split(start), function.add_block());
        head.terminator().erase();
        let builder = Builder::at_end(head, line.unwrap_or(start));
        let below = "{ .reg .b32 %now; stacksave.u32 %now; setp.lt.s32 $0, %now, $1; }";
        builder.branch_if(
            builder.assembly(context.int(1), below, "=b,r", true, &[builder.load(word, floor)]),
            overflow,
            body,
        );
        let builder = Builder::at_end(overflow, line.unwrap_or(start));
        messages.stack_overflow(module, &builder, builder.widen(builder.load(word, limit)));
        builder.unreachable();
    }
}

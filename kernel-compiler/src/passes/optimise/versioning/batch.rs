//! Unrolls a loop so that the loads of several iterations are issued together.
//!
//! No load can pass the branch of a check, so a loop that checks a loaded index has one gather in
//! flight. A new loop now runs ahead of it, which loads the indices of a batch of iterations, tests
//! them all, and then does those iterations with no checks. Where consecutive iterations read
//! consecutive elements from an aligned address, it also makes their loads one.
//!
//! When too few iterations are left or a test fails, it hands over to the old loop, which has done
//! nothing twice and so panics as it always did.

use super::lookahead::{Lookahead, Test, slice};
use super::strides;
use crate::ir::cfg;
use crate::ir::flow::{Flow, Loop};
use crate::ir::patterns::{Relation, comparison, edge_conditions, implies};
use crate::llvm::{Block, Builder, Opcode, Predicate, TypeKind, Value};
use crate::passes::optimise::checks::Check;
use std::collections::HashMap;

const MAX_INSTRUCTIONS: usize = 120;
/// A loop of at most this many instructions gets longer batches.
const SHORT: usize = 24;
const MAX_LOAD_BYTES: u64 = 16;

struct Batch<'a> {
    region: &'a Loop,
    exit: Test,
    checks: Vec<Test>,
    /// The loads that become wide, each with the bytes of an element.
    streams: Vec<(Value, u64)>,
    /// Whether some check is on a loaded value.
    is_indirect: bool,
    len: usize,
}

pub fn apply(flow: &Flow, region: &Loop) {
    let (size, latch) = (region.instructions().count(), region.latch.terminator());
    if size > MAX_INSTRUCTIONS || latch.has_loop_property("llvm.loop.unroll") {
        return;
    }
    let Some(mut batch) = Batch::find(flow, region) else { return };
    let is_counted = batch.counted().is_some();
    let has_checks = region.blocks.iter().any(|&block| Check::of(block).is_some());
    let mut loads = region.instructions().filter(|it| it.opcode() == Opcode::Load);
    let is_checked =
        |it: Value| batch.checks.iter().any(|check| flow.dominates(check.next, it.block()));
    let (has_loads, gathers) =
        loads.by_ref().fold((false, false), |all, it| (true, all.1 || is_checked(it)));
    // A loop that strides over the grid often has one iteration.
    if gathers && (is_counted || batch.is_indirect) {
        // A thread may have too few iterations to make up for a divergent choice of loops.
        batch.streams.clear();
        Value::set_loop_property(&[latch], "llvm.loop.unroll.disable", None);
        let mut entry = region.preheader;
        for &len in if size <= SHORT { &[8, 2][..] } else { &[4] } {
            batch.len = len;
            entry = batch.build(entry);
        }
    } else if is_counted && has_loads && !batch.has_constant_count() {
        // LLVM's own count is too high for a short loop, and too low for a long body.
        let count = Builder::before(latch).int(32).constant(4);
        // A window's rows are too short to repay the set-up of ptxas's further unrolling.
        let chooses = |it: Value| {
            it.callee_name().starts_with("llvm.sm")
                || it.opcode() == Opcode::Select
                || (it.opcode() == Opcode::Br && it != latch && it.block().successors().len() > 1)
        };
        if !has_checks && region.depth > 0 && region.instructions().any(chooses) {
            Value::set_loop_property(&[latch], "llvm.loop.unroll.count", Some(count));
        } else if !has_checks {
            latch.set_unroll_count(count);
        }
        // The innermost of three loops seldom has enough iterations.
        if !batch.streams.is_empty() && region.depth < 2 {
            batch.len = if size <= SHORT { 16 } else { 4 };
            batch.build(region.preheader);
        }
    }
}

impl<'a> Batch<'a> {
    /// `None` unless the loop has one exit, and that needs no load.
    fn find(flow: &Flow, region: &'a Loop) -> Option<Self> {
        let (mut exit, mut checks, mut is_indirect) = (None, Vec::new(), false);
        // The round of tests after which each block's loads are safe.
        let (mut safe_after, mut round) = (HashMap::new(), Some(0));
        for &block in &region.blocks {
            let is_always_run = flow.dominates(block, region.latch);
            safe_after.extend(round.filter(|_| is_always_run).map(|round| (block, round)));
            let successors = block.successors();
            if successors.iter().all(|&it| region.contains(it)) {
                continue;
            }
            let next = successors.into_iter().find(|&it| region.contains(it))?;
            edge_conditions(block, next)?;
            let condition = Some(block.terminator().operand(0)).filter(|_| is_always_run);
            match (Check::of(block), condition.and_then(|it| slice(region, it, &safe_after))) {
                (None, Some(None)) if exit.is_none() => exit = Some(Test { block, next, round: 0 }),
                (None, _) => return None,
                (Some(_), Some(loads)) => {
                    is_indirect |= loads.is_some();
                    let own = loads.unwrap_or(0) + 1;
                    checks.push(Test { block, next, round: own });
                    round = round.map(|round| round.max(own));
                }
                (Some(_), None) if is_always_run => round = None,
                (Some(_), None) => {}
            }
        }
        let stream = |load: Value| {
            let (address, ty) = (load.operand(0), load.ty());
            let bytes = load.function().size_of(ty);
            let is_number =
                matches!(ty.kind(), TypeKind::Float | TypeKind::Double | TypeKind::Half)
                    || (ty.kind() == TypeKind::Integer && matches!(ty.bits(), 8 | 16 | 32 | 64));
            let is_stream = is_number
                && safe_after.get(&load.block()) == Some(&0)
                && slice(region, load, &safe_after) == Some(Some(0))
                && strides::step(region, address) == Some(bytes.into())
                && strides::seems_aligned(region, address, (4 * bytes).min(MAX_LOAD_BYTES).into());
            is_stream.then_some((load, bytes))
        };
        let streams =
            region.instructions().filter(|it| it.opcode() == Opcode::Load).filter_map(stream);
        Some(Self { region, exit: exit?, checks, streams: streams.collect(), is_indirect, len: 4 })
    }

    /// The value that the exit compares, its limit and its step, if it moves towards the limit.
    fn counted(&self) -> Option<(Value, Value, i128)> {
        let [(condition, truth)] = edge_conditions(self.exit.block, self.exit.next)?[..] else {
            return None;
        };
        let (relation, a, b) = comparison(condition, truth)?;
        let (moving, limit) = if self.region.defines(a) { (a, b) } else { (b, a) };
        let step = strides::step(self.region, moving).filter(|it| (1..1024).contains(&it.abs()))?;
        let approaches = match relation {
            Relation::Equal => false,
            Relation::Unequal => true,
            Relation::Less { .. } => (step > 0) == (moving == a),
        };
        let is_wide =
            moving.ty().kind() == TypeKind::Pointer || matches!(moving.ty().bits(), 32 | 64);
        (approaches && is_wide && !self.region.defines(limit)).then_some((moving, limit, step))
    }

    /// LLVM may unroll such a loop fully, which keeps arrays in registers.
    fn has_constant_count(&self) -> bool {
        let starts =
            || self.region.header.phis().map(|phi| phi.incoming_from(self.region.preheader));
        self.counted().is_some_and(|(moving, limit, _)| match moving.ty().kind() {
            TypeKind::Pointer => {
                limit.opcode() != Opcode::GetElementPtr || limit.operand(1).integer().is_some()
            }
            _ => {
                limit.integer().is_some()
                    && starts().any(|it| it.ty() == limit.ty() && it.integer().is_some())
                    && limit.integer() != Some(0)
            }
        })
    }

    /// Puts the new loop on the edge from `entry`, and returns the block that now leads to the old.
    fn build(&self, entry: Block) -> Block {
        let region = self.region;
        let (function, model) = (region.latch.terminator().function(), region.latch.terminator());
        let [start, header, handover] = [(); 3].map(|()| function.add_block());
        let old: Vec<_> = region.header.phis().collect();
        let starts: Vec<_> = old.iter().map(|phi| phi.incoming_from(entry)).collect();
        let mut ahead = Lookahead::new(region, start, &old, &starts);
        if !self.streams.is_empty() {
            self.test_exit(&mut ahead, handover);
            self.test_alignment(&mut ahead, handover);
        }
        Builder::at_end(ahead.block, model).branch(header);
        let new_phi =
            |&value: &Value| Builder::at_end(header, model).phi_of(&[(value, ahead.block)]);
        let phis: Vec<_> = starts.iter().map(new_phi).collect();

        let mut lookahead = Lookahead::new(region, header, &old, &phis);
        self.test_exit(&mut lookahead, handover);
        for round in 1..=self.checks.iter().map(|it| it.round).max().unwrap_or(0) {
            let all = Vec::from_iter(self.checks.iter().filter(|it| it.round == round));
            let is_needed = |it: &&&Test| !all.iter().any(|other| implies(other.edge(), it.edge()));
            let checks = all.iter().filter(is_needed);
            let fails = checks.flat_map(|check| lookahead.all_fail(check, self.len)).collect();
            lookahead.branch(fails, handover);
        }
        let elements = self.load_streams(&mut lookahead);
        let (latch, nexts) = self.unroll(lookahead.block, &phis, &elements, header);
        phis.iter().zip(nexts).for_each(|(phi, next)| phi.add_incoming(next, latch));
        Value::set_loop_property(&[latch.terminator()], "llvm.loop.unroll.disable", None);

        let builder = Builder::at_end(handover, model);
        for (at, phi) in old.iter().enumerate() {
            let before = ahead.exits.iter().map(|&from| (starts[at], from));
            let edges =
                Vec::from_iter(before.chain(lookahead.exits.iter().map(|&from| (phis[at], from))));
            let index = phi.incoming().position(|edge| edge.1 == entry);
            phi.set_operand(
                index.expect("the entry is a predecessor") as u32,
                builder.phi_of(&edges),
            );
        }
        builder.branch(region.header);
        cfg::redirect(entry, region.header, start);
        region.header.rename_predecessor(entry, handover);
        handover
    }

    /// The last iteration keeps its own exit, unless that comes before its work.
    fn keeps_exit(&self) -> bool {
        self.exit.block == self.region.latch
    }

    fn test_exit(&self, lookahead: &mut Lookahead, otherwise: Block) {
        let count = self.len - usize::from(self.keeps_exit());
        let Some((moving, limit, step)) = self.counted() else {
            let fails =
                (0..count).map(|iteration| lookahead.fails(&self.exit, iteration)).collect();
            return lookahead.branch(fails, otherwise);
        };
        let first = lookahead.value(moving, 0);
        let builder = lookahead.builder();
        let number = |it: Value| match it.ty().kind() {
            TypeKind::Pointer => builder.cast(Opcode::PtrToInt, it, builder.int(64)),
            _ => it,
        };
        let (from, to) = if step > 0 { (first, limit) } else { (limit, first) };
        let distance = builder.binary(Opcode::Sub, number(to), number(from));
        let needed = distance.ty().constant((count as u64 - 1) * step.unsigned_abs() as u64);
        let mut fails = vec![builder.compare(Predicate::Ule, distance, needed)];
        let condition = edge_conditions(self.exit.block, self.exit.next).unwrap_or_default();
        if !matches!(comparison(condition[0].0, condition[0].1), Some((Relation::Unequal, ..))) {
            fails.push(lookahead.fails(&self.exit, 0));
        }
        lookahead.branch(fails, otherwise);
    }

    /// The bytes of each wide load of a stream.
    fn width(&self, element: u64) -> u64 {
        (element * self.len as u64).min(MAX_LOAD_BYTES)
    }

    /// The threads of a warp that went different ways would take the time of both loops.
    fn test_alignment(&self, lookahead: &mut Lookahead, otherwise: Block) {
        let addresses: Vec<_> =
            self.streams.iter().map(|it| lookahead.value(it.0.operand(0), 0)).collect();
        let builder = lookahead.builder();
        let offsets = addresses.into_iter().zip(&self.streams).map(|(address, &(_, bytes))| {
            let low = builder.cast(Opcode::PtrToInt, address, builder.int(32));
            builder.binary(Opcode::And, low, low.ty().constant(self.width(bytes) - 1))
        });
        let offsets =
            offsets.reduce(|a, b| builder.binary(Opcode::Or, a, b)).expect("it has streams");
        let vote = "{ .reg .b32 %lanes; .reg .pred %own; activemask.b32 %lanes; \
                    setp.ne.u32 %own, $1, 0; vote.sync.any.pred $0, %own, %lanes; }";
        let any = builder.assembly(builder.int(1), vote, "=b,r", false, &[offsets]);
        any.set_pure();
        lookahead.branch(vec![any], otherwise);
    }

    /// What each stream's load gives in each iteration.
    fn load_streams(&self, lookahead: &mut Lookahead) -> HashMap<(Value, usize), Value> {
        let mut elements = HashMap::new();
        for &(load, bytes) in &self.streams {
            let (first, width) = (lookahead.value(load.operand(0), 0), self.width(bytes));
            let (builder, each) =
                (Builder::at_end(lookahead.block, load), (width / bytes) as usize);
            for start in (0..self.len).step_by(each) {
                let address = builder.offset(first, start as u64 * bytes);
                let wide = builder.load(load.ty().vector(each as u32), address);
                wide.set_alignment(width as u32);
                wide.copy_scopes(load);
                elements.extend(
                    (0..each)
                        .map(|at| ((load, start + at), builder.extract_element(wide, at as u64))),
                );
            }
        }
        elements
    }

    /// Appends the iterations to `from`, and returns the last latch with the phis' next values.
    fn unroll(
        &self,
        mut from: Block,
        phis: &[Value],
        elements: &HashMap<(Value, usize), Value>,
        header: Block,
    ) -> (Block, Vec<Value>) {
        let region = self.region;
        let (old, mut inputs) = (Vec::from_iter(region.header.phis()), phis.to_vec());
        let mut previous = None;
        for iteration in 0..self.len {
            let copy = cfg::copy(&region.blocks);
            let start = copy.block(region.header);
            match previous.replace(start) {
                Some(previous) => cfg::redirect(from, previous, start),
                None => Builder::at_end(from, region.latch.terminator()).branch(start),
            }
            let mut known: HashMap<_, _> = old.iter().copied().zip(inputs).collect();
            known.extend(self.streams.iter().map(|it| (it.0, elements[&(it.0, iteration)])));
            let nexts = old.iter().map(|phi| phi.incoming_from(region.latch));
            inputs = nexts.map(|it| known.get(&it).copied().unwrap_or(copy.value(it))).collect();
            for original in old.iter().chain(self.streams.iter().map(|it| &it.0)) {
                copy.value(*original).replace(known[original]);
            }
            let keeps_exit = iteration + 1 == self.len && self.keeps_exit();
            for test in self.checks.iter().chain((!keeps_exit).then_some(&self.exit)) {
                cfg::fold_branch(copy.block(test.block), copy.block(test.next));
            }
            from = copy.block(region.latch);
        }
        cfg::redirect(from, previous.expect("a batch has iterations"), header);
        (from, inputs)
    }
}

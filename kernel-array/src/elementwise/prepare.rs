//! From operands to a space that threads can work in without meeting.

use super::copy;
use super::plan::Space;
use crate::diophantine::may_overlap;
use crate::error::{Error, Result};
use crate::layout::{Layout, common_shape};
use crate::offset::Shared;
use crate::raw::{Allocate, Raw, Scratch, allocate};
use kernel_runtime::{Access, Stream};
use ndarray::Order;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Output,
    /// Its places are numbers that start at zero, and it reaches no memory.
    Counter,
}

/// An operand without its types.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub raw: Raw<'a>,
    pub role: Role,
    /// How many of the last axes belong to each item.
    pub core: usize,
    /// Makes room for a copy.
    pub allocate: Allocate,
}

impl<'a> Member<'a> {
    /// A member that is never copied: an output or a counter.
    pub fn plain(raw: Raw<'a>, role: Role) -> Self {
        Self { raw, role, core: 0, allocate: allocate::<u8> }
    }

    /// The shape that is gone through.
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape()[..self.raw.layout.ndim() - self.core]
    }

    /// The axes that are gone through, broadcast to `shape`.
    fn outer(&self, shape: &[usize]) -> Result<Layout> {
        self.raw.layout.select(0..self.shape().len()).broadcast(shape)
    }

    /// Fails if an output overlaps itself. Only broadcasting can make a writable view do that.
    pub fn check_writable(&self) -> Result<()> {
        let layout = &self.raw.layout;
        if layout.repeats() {
            return Err(Error::internal_overlap(layout.shape(), layout.strides()));
        }
        Ok(())
    }

    fn access(&self) -> Access<'a> {
        match self.role {
            Role::Counter => self.raw.loan.memory.read_only().narrow(0..0),
            _ => self.raw.access(),
        }
    }
}

/// The shape that all broadcast to. Outputs must have it already.
pub(crate) fn shape_of(members: &[Member<'_>]) -> Result<Vec<usize>> {
    let mut shape = Vec::new();
    for member in members {
        shape = common_shape(&shape, member.shape())?;
    }
    match members.iter().find(|member| member.role == Role::Output && member.shape() != shape) {
        Some(output) => Err(Error::shape("broadcast", &shape, output.shape())),
        None => Ok(shape),
    }
}

/// The layout of a new output: in the order of the first operand that has one for every axis.
pub(crate) fn layout_for(members: &[Member<'_>], size: usize) -> Result<Layout> {
    let shape = shape_of(members)?;
    for member in members.iter().filter(|member| member.role != Role::Counter) {
        let outer = member.outer(&shape)?;
        if !outer.repeats() {
            return Layout::packed(&shape, outer.by_stride(), size);
        }
    }
    Layout::ordered(&shape, Order::C, size)
}

/// What a launch needs.
pub(super) struct Prepared<'a, const K: usize> {
    pub stream: &'a Stream,
    pub space: Space<K>,
    pub layouts: [Layout; K],
    pub memory: [Access<'a>; K],
}

/// Calls `launch`, unless there are no elements. By then no output overlaps itself or another
/// operand, except for an input that each thread reads just where it writes.
pub(super) fn prepare<const K: usize>(
    members: [Member<'_>; K],
    launch: &dyn Fn(Prepared<'_, K>) -> Result<()>,
) -> Result<()> {
    let shape = shape_of(&members)?;
    if shape.contains(&0) {
        return Ok(());
    }
    let lead = members.iter().position(|member| member.role == Role::Output);
    let lead = lead.or(members.iter().position(|member| member.role == Role::Input)).unwrap_or(0);
    let stream = members[lead].raw.loan.stream;

    let copies = protect(stream, &members, &shape)?;
    let mut members = members;
    for (which, copy) in &copies {
        let whole = copy.layout.broadcast(members[*which].raw.layout.shape())?;
        members[*which].raw = copy.raw(stream).with(whole);
    }

    let mut axes: Vec<_> =
        shape.iter().map(|&len| Shared { len: len as u64, strides: [0; K] }).collect();
    for (which, member) in members.iter().enumerate() {
        let outer = member.outer(&shape)?;
        for (at, axis) in axes.iter_mut().enumerate() {
            axis.strides[which] = outer.byte_stride(at) as i64;
        }
    }
    let of = |member: &Member<'_>| match member.role {
        Role::Counter => (0, 0),
        _ => (member.raw.address(), member.raw.layout.size),
    };
    let (starts, sizes) = (members.map(|m| of(&m).0), members.map(|m| of(&m).1));
    launch(Prepared {
        stream,
        space: Space { axes, starts, sizes, lead },
        layouts: members.map(|member| member.raw.layout),
        memory: members.map(|member| member.access()),
    })
}

/// Refuses outputs that overlap, and copies the inputs that an output would spoil.
fn protect(
    stream: &Stream,
    members: &[Member<'_>],
    shape: &[usize],
) -> Result<Vec<(usize, Scratch)>> {
    let with_role = |role| members.iter().enumerate().filter(move |(_, m)| m.role == role);
    with_role(Role::Output).try_for_each(|(_, output)| output.check_writable())?;
    let mut copies = Vec::new();
    for (which, input) in with_role(Role::Input) {
        if with_role(Role::Output).any(|(_, output)| spoils(output, input, shape)) {
            copies.push((which, copy::snapshot(stream, &input.raw, input.allocate)?));
        }
    }
    Ok(copies)
}

/// Whether one thread might write what another reads, or what it holds as a plain reference.
fn spoils(output: &Member<'_>, input: &Member<'_>, shape: &[usize]) -> bool {
    may_overlap(&output.raw, &input.raw) && !is_in_step(output, input, shape)
}

/// Whether each element of one lies within the other's element at the same index.
fn is_in_step(output: &Member<'_>, input: &Member<'_>, shape: &[usize]) -> bool {
    let (Ok(read), 0, 0) = (input.outer(shape), input.core, output.core) else { return false };
    let same_stride = |axis: usize| {
        shape[axis] == 1 || read.byte_stride(axis) == output.raw.layout.byte_stride(axis)
    };
    let holds = |outer: &Raw<'_>, inner: &Raw<'_>| {
        outer.address() <= inner.address()
            && inner.address() + inner.layout.size as u64
                <= outer.address() + outer.layout.size as u64
    };
    (0..shape.len()).all(same_stride)
        && (holds(&output.raw, &input.raw) || holds(&input.raw, &output.raw))
}

//! Broadcasts operands to one iteration space, in which threads can't race.

use super::copy;
use super::plan::IterSpace;
use crate::diophantine::may_overlap;
use crate::error::{Error, Result};
use crate::layout::{Layout, common_shape};
use crate::offset::IterAxis;
use crate::raw::{Allocate, RawArray, Scratch, allocate};
use kernel_runtime::{Access, Stream};
use ndarray::Order;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Role {
    Input,
    Output,
    /// An index or an offset. Its "addresses" count from zero, and it accesses no memory.
    Counter,
}

/// A type-erased operand.
#[derive(Clone, Copy)]
pub(crate) struct OperandInfo<'a> {
    pub raw: RawArray<'a>,
    pub role: Role,
    /// The number of core dimensions: the last axes, which the closure gets whole as a view.
    pub core_ndim: usize,
    /// Allocates a copy, if one is needed.
    pub allocate: Allocate,
}

impl fmt::Debug for OperandInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = &self.raw.layout;
        write!(f, "{:?}(shape={:?}, strides={:?})", self.role, layout.shape(), layout.strides())
    }
}

impl<'a> OperandInfo<'a> {
    /// An operand that is never copied: an output or a counter.
    pub fn plain(raw: RawArray<'a>, role: Role) -> Self {
        Self { raw, role, core_ndim: 0, allocate: allocate::<u8> }
    }

    /// The shape that is iterated over, which leaves out the core dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape()[..self.raw.layout.ndim() - self.core_ndim]
    }

    /// The axes that are iterated over, broadcast to `shape`.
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
            Role::Counter => self.raw.storage.memory.read_only().narrow(0..0),
            _ => self.raw.access(),
        }
    }
}

/// The shape that all broadcast to. Outputs must have it already.
pub(crate) fn shape_of(operands: &[OperandInfo<'_>]) -> Result<Vec<usize>> {
    let mut shape = Vec::new();
    for info in operands {
        shape = common_shape(&shape, info.shape())?;
    }
    match operands.iter().find(|info| info.role == Role::Output && info.shape() != shape) {
        Some(output) => Err(Error::shape("broadcast", &shape, output.shape())),
        None => Ok(shape),
    }
}

/// The layout of a new output. It has the memory order of the first operand that is not broadcast,
/// or else C order.
pub(crate) fn layout_for(operands: &[OperandInfo<'_>], size: usize) -> Result<Layout> {
    let shape = shape_of(operands)?;
    for info in operands.iter().filter(|info| info.role != Role::Counter) {
        let outer = info.outer(&shape)?;
        if !outer.repeats() {
            return Layout::packed(&shape, outer.by_stride(), size);
        }
    }
    Layout::ordered(&shape, Order::C, size)
}

/// What a launch needs.
pub(super) struct Prepared<'a, const K: usize> {
    pub stream: &'a Stream,
    pub space: IterSpace<K>,
    pub layouts: [Layout; K],
    pub memory: [Access<'a>; K],
}

/// Calls `launch`, unless there are no elements. By then no output overlaps itself or an input,
/// except an input whose elements are each read only by the thread that writes them.
///
/// It does not compare outputs with each other. That can need the device's overlap solver, which is
/// built on this module.
pub(super) fn prepare<const K: usize>(
    operands: [OperandInfo<'_>; K],
    launch: &dyn Fn(Prepared<'_, K>) -> Result<()>,
) -> Result<()> {
    let shape = shape_of(&operands)?;
    if shape.contains(&0) {
        return Ok(());
    }
    let primary = operands.iter().position(|info| info.role == Role::Output);
    let primary =
        primary.or(operands.iter().position(|info| info.role == Role::Input)).unwrap_or(0);
    let stream = operands[primary].raw.storage.stream;

    let copies = copy_if_overlap(stream, &operands, &shape)?;
    let mut operands = operands;
    for (which, copy) in &copies {
        let whole = copy.layout.broadcast(operands[*which].raw.layout.shape())?;
        operands[*which].raw = copy.raw(stream).with(whole);
    }

    let mut axes: Vec<_> =
        shape.iter().map(|&len| IterAxis { len: len as u64, strides: [0; K] }).collect();
    for (which, info) in operands.iter().enumerate() {
        let outer = info.outer(&shape)?;
        for (at, axis) in axes.iter_mut().enumerate() {
            axis.strides[which] = outer.byte_stride(at) as i64;
        }
    }
    let of = |info: &OperandInfo<'_>| match info.role {
        Role::Counter => (0, 0),
        _ => (info.raw.address(), info.raw.layout.size),
    };
    let (starts, sizes) = (operands.map(|m| of(&m).0), operands.map(|m| of(&m).1));
    launch(Prepared {
        stream,
        space: IterSpace { axes, starts, sizes, primary },
        layouts: operands.map(|info| info.raw.layout),
        memory: operands.map(|info| info.access()),
    })
}

/// Rejects an output that overlaps itself, and copies each input that an output might overwrite,
/// like NumPy's `COPY_IF_OVERLAP`.
fn copy_if_overlap(
    stream: &Stream,
    operands: &[OperandInfo<'_>],
    shape: &[usize],
) -> Result<Vec<(usize, Scratch)>> {
    let with_role = |role| operands.iter().enumerate().filter(move |(_, m)| m.role == role);
    with_role(Role::Output).try_for_each(|(_, output)| output.check_writable())?;
    let mut copies = Vec::new();
    for (which, input) in with_role(Role::Input) {
        if with_role(Role::Output).any(|(_, output)| needs_copy(output, input, shape)) {
            copies.push((which, copy::snapshot(stream, &input.raw, input.allocate)?));
        }
    }
    Ok(copies)
}

/// Whether one thread might write what another reads, or what it holds as a plain reference.
fn needs_copy(output: &OperandInfo<'_>, input: &OperandInfo<'_>, shape: &[usize]) -> bool {
    may_overlap(&output.raw, &input.raw) && !is_same_elementwise(output, input, shape)
}

/// Whether, at every index, one operand's element lies within the other's. One thread then does
/// both the read and the write.
fn is_same_elementwise(output: &OperandInfo<'_>, input: &OperandInfo<'_>, shape: &[usize]) -> bool {
    let (Ok(read), 0, 0) = (input.outer(shape), input.core_ndim, output.core_ndim) else {
        return false;
    };
    let same_stride = |axis: usize| {
        shape[axis] == 1 || read.byte_stride(axis) == output.raw.layout.byte_stride(axis)
    };
    let holds = |outer: &RawArray<'_>, inner: &RawArray<'_>| {
        outer.address() <= inner.address()
            && inner.address() + inner.layout.size as u64
                <= outer.address() + outer.layout.size as u64
    };
    (0..shape.len()).all(same_stride)
        && (holds(&output.raw, &input.raw) || holds(&input.raw, &output.raw))
}

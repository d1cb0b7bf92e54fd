//! Which row of a profile an operation or a range belongs to.

use super::names;
use super::report::{KernelUsage, Kind, Row};
use crate::base::DeviceInfo;
use crate::error::Result;
use crate::exec::allocation::Access;
use crate::exec::launch::RecordedLaunch;
use kernel_image::Key;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// Work that takes time on the device.
#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    Launch(&'a RecordedLaunch),
    Memory { kind: Kind, name: &'static str, bytes: usize },
}

impl Operation<'_> {
    pub fn copy(from: Access<'_>, to: Access<'_>) -> Self {
        let (source, target) = (from.allocation, to.allocation);
        let name = match (source.is_pinned, target.is_pinned) {
            (true, true) => "copy within host",
            (true, false) => "copy from host",
            (false, true) => "copy to host",
            _ if Arc::ptr_eq(&source.backend, &target.backend) => "copy",
            _ => "copy between devices",
        };
        Self::Memory { kind: Kind::Memcpy, name, bytes: to.len() }
    }

    pub fn fill(to: Access<'_>) -> Self {
        Self::Memory { kind: Kind::Memset, name: "fill", bytes: to.len() }
    }
}

/// Tells kernels apart, which names can't: all of a function's closures have the same type name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Instance {
    Rust(Key),
    /// Another compiler's kernel, by the driver's handle.
    Raw(Option<usize>),
}

#[derive(PartialEq, Eq, Hash)]
enum RowKey {
    /// With all that its registers and occupancy depend on.
    Kernel {
        instance: Instance,
        threads: u32,
        shared: u32,
        is_checked: bool,
    },
    Memory(&'static str),
    Range(Kind, Arc<str>),
}

/// The rows in order of first use. They hold no function or allocation, whose drop may submit work.
#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    indices: HashMap<RowKey, usize>,
    /// The instances that have each name.
    namesakes: HashMap<String, Vec<Instance>>,
}

impl Rows {
    pub fn of_operation(&mut self, operation: Operation<'_>, device: &DeviceInfo) -> Result<usize> {
        match operation {
            Operation::Launch(launch) => self.of_launch(launch, device),
            Operation::Memory { kind, name, .. } => {
                Ok(self.named(RowKey::Memory(name), kind, name))
            }
        }
    }

    pub fn of_range(&mut self, kind: Kind, name: &Arc<str>) -> usize {
        self.named(RowKey::Range(kind, name.clone()), kind, name)
    }

    pub fn into_vec(self) -> Vec<Row> {
        self.rows
    }

    fn named(&mut self, key: RowKey, kind: Kind, name: &str) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.rows.push(Row::new(kind, name));
            self.rows.len() - 1
        })
    }

    fn of_launch(&mut self, launch: &RecordedLaunch, device: &DeviceInfo) -> Result<usize> {
        let RecordedLaunch { function, shape, .. } = launch;
        let instance = match function.kernel {
            Some(kernel) => Instance::Rust(kernel.key()),
            None => Instance::Raw(function.code.map(|code| code.number())),
        };
        let verdict = launch.with(|it| it.with_arguments(|arguments| it.verdict(arguments)));
        let is_checked = verdict.is_some_and(|verdict| verdict[0] == 0);
        let (threads, shared) = (shape.threads.x * shape.threads.y * shape.threads.z, shape.shared);
        let key = RowKey::Kernel { instance, threads, shared, is_checked };
        if let Some(&known) = self.indices.get(&key) {
            return Ok(known);
        }
        let (code, resources) = match function.checked.filter(|_| is_checked) {
            Some(checked) => (Some(checked), checked.resources()?),
            None => (function.code, function.resources),
        };
        let path = match function.kernel {
            Some(kernel) => names::path((kernel.identity.type_name)()),
            None => function.limits.kernel.into(),
        };
        let name = self.distinct(names::short(&path), instance);
        let usage = KernelUsage {
            path,
            is_checked,
            threads,
            shared_memory: resources.shared + shared as usize,
            registers: resources.registers,
            local_memory: resources.local,
            occupancy: function.occupancy_of(code, threads, shared, device)?,
        };
        let row = self.named(key, Kind::Kernel, &name);
        self.rows[row].kernel = Some(usage);
        Ok(row)
    }

    /// `name`, with a number if another instance has it already.
    fn distinct(&mut self, name: String, instance: Instance) -> String {
        let namesakes = self.namesakes.entry(name.clone()).or_default();
        let position = namesakes.iter().position(|&it| it == instance).unwrap_or_else(|| {
            namesakes.push(instance);
            namesakes.len() - 1
        });
        if position == 0 { name } else { format!("{name} #{}", position + 1) }
    }
}

impl Index<usize> for Rows {
    type Output = Row;

    fn index(&self, index: usize) -> &Row {
        &self.rows[index]
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, index: usize) -> &mut Row {
        &mut self.rows[index]
    }
}

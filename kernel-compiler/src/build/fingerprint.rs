//! Tells whether two kernels compile to the same code, whatever their names and source lines.
//!
//! An edit above a kernel moves its lines, and each closure type gives a generic kernel's helpers
//! new names. Neither changes the PTX. So the hash leaves both out, and the lines are listed beside
//! it, in an order that is the same for all modules with that hash.

use crate::error::Result;
use crate::ir::declaration::{self, Declaration};
use crate::ir::fmt::{formatter, location};
use crate::ir::operations;
use crate::llvm::{Frame, Linkage, Machine, Module, Opcode, Value};
use crate::util::store;
use kernel_image::Location;
use kernel_image::contract::operation;
use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::path::Path;
use twox_hash::XxHash64;

#[derive(Clone, PartialEq)]
pub struct Fingerprint {
    pub hash: u64,
    /// Each source line in the workspace that a message can name.
    pub lines: Vec<Location>,
}

#[derive(Default)]
struct Builder {
    hasher: XxHash64,
    lines: Vec<Location>,
    /// The hash of each frame, which stands for its position among the frames and the lines.
    frames: HashMap<Frame, u64>,
}

/// Cargo gives the workspace's files by relative paths, and all others by absolute ones.
fn is_in_workspace(location: &Location) -> bool {
    Path::new(&location.file).is_relative() && !location.is_std() && location.line != 0
}

impl Builder {
    fn line(&mut self, location: Location) -> u64 {
        if !is_in_workspace(&location) {
            return store::hash(location);
        }
        let known = self.lines.iter().position(|line| *line == location);
        known.unwrap_or_else(|| {
            self.lines.push(location);
            self.lines.len() - 1
        }) as u64
    }

    fn add_calls(&mut self, function: Value) {
        for call in function.instructions().filter(|call| call.opcode() == Opcode::Call) {
            self.hasher.write_u8(0);
            for frame in call.frames() {
                if !self.frames.contains_key(&frame) {
                    let hash = store::hash((self.frames.len(), self.line(frame.location())));
                    self.frames.insert(frame, hash);
                }
                self.hasher.write_u64(self.frames[&frame]);
            }
        }
    }
}

/// The linker keeps the order of variables, which depends on their contents, lines included.
fn order_variables(module: &Module) {
    let roots = module.variables().filter(|variable| variable.is_exported());
    let mut pending = Vec::from_iter(module.functions().chain(roots));
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some(global) = pending.pop() {
        for variable in
            global.references().into_iter().filter(|it| it.is_variable() && seen.insert(*it))
        {
            order.push(variable);
            pending.push(variable);
        }
    }
    order.into_iter().for_each(|variable| module.move_to_end(variable));
}

/// Covers the module's visible globals, with their names, and all that they reach.
pub fn of(module: Module) -> Result<Fingerprint> {
    // The linker copies what it is asked for, in the order that it reaches it.
    let ordered = module.context.empty();
    let mut roots = Vec::from_iter(module.globals().filter(|global| global.is_exported()));
    roots.sort_by_cached_key(|root| root.name());
    roots.iter().for_each(|root| root.set_linkage(Linkage::Internal));
    let mut builder = Builder::default();
    module.add_list("roots", &roots);
    roots.iter().for_each(|root| root.name().hash(&mut builder.hasher));
    ordered.link(module)?;

    for Declaration { declared, options } in declaration::all(&ordered) {
        let line = builder.line(Location { file: declared.file, line: declared.line });
        (line, options).hash(&mut builder.hasher);
    }
    Vec::from_iter(operations::calls(&ordered, operation::DECLARE))
        .into_iter()
        .for_each(|(call, _)| call.erase());
    let machine = Machine::base()?;
    machine.run(&ordered, "globaldce")?;

    order_variables(&ordered);

    let mut files = HashMap::new();
    for function in ordered.functions().filter(|function| !function.is_declaration()) {
        // A formatter's name tells how its values are shown.
        formatter::is_formatter(function)
            .then(|| formatter::formatted_by(function))
            .hash(&mut builder.hasher);
        let Some((file, line)) = function.source() else { continue };
        let (in_workspace, checksum) = *files.entry(file).or_insert_with(|| {
            (
                is_in_workspace(&Location { file: file.name(), line: 1 }),
                store::hash(file.description(function)),
            )
        });
        if in_workspace {
            builder.add_calls(function);
        } else {
            (checksum, line).hash(&mut builder.hasher);
        }
    }
    for variable in ordered.variables() {
        if let Some(location) = location::caller_location(variable).filter(is_in_workspace) {
            builder.line(location).hash(&mut builder.hasher);
            variable.initialise(variable.value_type().zero(), false);
        }
    }
    machine.run(&ordered, "strip")?;
    builder.hasher.write(&ordered.bitcode());
    Ok(Fingerprint { hash: builder.hasher.finish(), lines: builder.lines })
}

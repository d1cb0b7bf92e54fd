//! Calls CUDA C++ as nvcc would, and links its code to the kernel's.

use super::sources::{Block, Sources};
use super::types::Ty;
use super::{Prototype, signature_check, unreadable};
use crate::error::{Error, Result};
use crate::ir::operations;
use crate::llvm::{Builder, Module};
use crate::ptx::{self, Unit};
use kernel_image::contract::operation;
use kernel_image::{Object, Variant};
use object::{Object as _, ObjectSymbol as _};
use std::collections::{BTreeMap, HashSet};
use std::fmt::{Display, Write};

/// A foreign function's name starts with this until the last phase, so that LLVM can't mistake it
/// for a C library function.
const FOREIGN: &str = "kernel.foreign.";

/// Starts PTX that ptxas can assemble only as a part of a program.
const PARTIAL: &str = "// Calls machine code.\n";

/// The foreign functions that one kernel mentions, by symbol.
#[derive(Default)]
pub struct Imports(BTreeMap<String, (Prototype, Block)>);

fn unlinkable(why: impl Display) -> Error {
    Error::kernel(format!("can't be linked: {why}"))
}

impl Imports {
    /// Turns each `import` operation into a call.
    pub fn bind(module: &Module) -> Result<Self> {
        let (mut imports, mut text) = (Self::default(), String::new());
        for (call, operands) in operations::calls(module, operation::IMPORT) {
            let prototype = operands[1].pointee().and_then(|memory| Prototype::read(&memory, 0));
            let (prototype, block) =
                prototype.zip(Block::read(operands[0])).ok_or_else(unreadable)?;
            let (symbol, definition) = (prototype.symbol.clone(), caller(&prototype));
            match imports.0.get(&symbol) {
                Some((first, other)) if caller(first) != definition || *other != block => {
                    let (first, second) = (&other.location, &block.location);
                    return Err(unlinkable(format!(
                        "`{symbol}` is declared at both {first} and {second}"
                    )));
                }
                Some(_) => {}
                None => text += &definition,
            }
            let addresses = &operands[2..];
            let ty =
                module.context.void().function(&Vec::from_iter(addresses.iter().map(|it| it.ty())));
            Builder::before(call)
                .call(module.declare(&format!("kernel.import.{symbol}"), ty), addresses);
            call.erase();
            imports.0.insert(symbol, (prototype, block));
        }
        module.link_text(&text)?;
        Ok(imports)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has(&self, symbol: &str) -> bool {
        self.0.contains_key(symbol)
    }

    /// Restores the real names of the imports that a finished module still calls, and returns them.
    pub fn restore_names(&self, module: &Module, entry: &str) -> Result<Self> {
        if self.has(entry) {
            return Err(unlinkable(format!(
                "it is exported as `{entry}`, and calls a foreign `{entry}`"
            )));
        }
        let is_called = |(symbol, _): &(&String, _)| {
            let function = module.function(&format!("{FOREIGN}{symbol}"));
            let Some(function) = function.filter(|it| !it.users().is_empty()) else { return false };
            module.function(symbol).inspect(|ours| ours.set_name(&format!("{symbol}_rust")));
            function.set_name(symbol);
            true
        };
        Ok(Self(
            self.0
                .iter()
                .filter(is_called)
                .map(|(symbol, it)| (symbol.clone(), it.clone()))
                .collect(),
        ))
    }

    /// Adds their PTX to `variant`, and to `objects` the machine code that it needs besides.
    pub fn link(
        &self,
        sources: &Sources,
        variant: &mut Variant,
        objects: &mut Vec<Object>,
    ) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (mut own, mut prepared) = (Unit::parse("Rust", &variant.ptx)?, Vec::new());
        let arch = format!("{}{}", own.arch, own.suffix);
        let mut blocks: Vec<_> = self.0.values().map(|(_, block)| block).collect();
        blocks.sort_by_key(|block| &block.location);
        blocks.dedup();
        for block in &blocks {
            prepared.push(sources.prepare(block, &arch)?);
        }
        own.name = format!(
            "Rust, at {}",
            Vec::from_iter(blocks.iter().map(|it| &*it.location)).join(" and ")
        );

        // Blocks may name the same file.
        let mut names = HashSet::new();
        let all = || prepared.iter().flat_map(|it| &it.units);
        let units: Vec<_> =
            all().filter(|unit| names.insert((&unit.name, code_of(unit)))).collect();
        let binaries: Vec<_> = prepared.iter().flat_map(|it| &it.objects).collect();
        let mut linked = ptx::link(&[&own], &units, false).map_err(unlinkable)?;
        for (prototype, block) in self.0.values() {
            let declared = format!("Rust, at {}", block.location);
            let defines = |unit: &&Unit| {
                unit.items.iter().any(|it| it.name == prototype.symbol && it.is_definition())
            };
            all()
                .filter(defines)
                .try_for_each(|unit| signature_check::check(prototype, &declared, unit))
                .map_err(unlinkable)?;
        }
        for (symbol, user) in &linked.undefined {
            if !binaries
                .iter()
                .map(|object| may_define(object, symbol))
                .collect::<Result<Vec<_>, _>>()?
                .contains(&true)
            {
                return Err(unlinkable(missing(symbol, user, &blocks, &units)));
            }
        }
        if !linked.undefined.is_empty() {
            linked = ptx::link(&[&own], &units, true).map_err(unlinkable)?;
            linked.ptx.insert_str(0, PARTIAL);
            for object in binaries {
                if !objects.contains(object) {
                    objects.push(object.clone());
                }
            }
        }
        variant.driver = variant.driver.max(ptx::driver_for(linked.isa));
        (variant.arch, variant.exact, variant.ptx) = (linked.arch, linked.exact, linked.ptx);
        Ok(())
    }
}

/// A unit's items, without the tables that `signature_check` added.
fn code_of(unit: &Unit) -> Vec<&str> {
    let users = unit.items.iter().filter(|item| !item.name.starts_with(signature_check::PREFIX));
    users.map(|item| &*item.text).collect()
}

/// The IR of a function that takes the addresses of the result and the arguments, and makes the call.
fn caller(Prototype { symbol, result, params }: &Prototype) -> String {
    let (mut body, mut addresses) = (String::new(), String::from("ptr %result"));
    let (mut declared, mut arguments) = (Vec::new(), Vec::new());
    for (n, ty) in params.iter().map(|(_, param)| &param.ty).enumerate() {
        _ = write!(addresses, ", ptr %at{n}");
        let value = match ty.scalar() {
            None if *ty == Ty::Void => continue,
            None => format!("%at{n}"),
            Some((scalar, _)) => {
                _ = writeln!(body, "%value{n} = load {scalar}, ptr %at{n}");
                format!("%value{n}")
            }
        };
        arguments.push(format!("{} {value}", ty.parameter()));
        declared.push(ty.parameter());
    }
    let (attribute, returned) = result.ty.result();
    let function = format!("{attribute} {returned} @{FOREIGN}{symbol}");
    let call = format!("call {function}({})", arguments.join(", "));
    body += &match result.ty {
        Ty::Void => call,
        _ => format!("%returned = {call}\nstore {returned} %returned, ptr %result"),
    };
    format!(
        "declare {function}({}) convergent nounwind
        define void @kernel.import.{symbol}({addresses}) alwaysinline convergent nounwind {{
        {body}
        ret void
        }}\n",
        declared.join(", ")
    )
}

/// A fatbin's symbols are compressed, so only the linker can tell.
fn may_define(object: &Object, symbol: &str) -> Result<bool> {
    const CUDA_MACHINE: &[u8] = &[190, 0];
    if object.is_fat {
        return Ok(true);
    }
    let file = object::File::parse(&*object.bytes)
        .ok()
        .filter(|_| object.bytes.get(18..20) == Some(CUDA_MACHINE));
    let not_cubin = || {
        unlinkable(format!(
            "{} is not a whole cubin; make one with `nvcc -cubin -rdc=true`",
            object.name
        ))
    };
    let mut symbols = file.as_ref().ok_or_else(not_cubin)?.symbols();
    Ok(symbols.any(|it| it.name() == Ok(symbol) && it.is_global() && !it.is_undefined()))
}

fn missing(symbol: &str, user: &str, blocks: &[&Block], units: &[&Unit]) -> String {
    let files =
        Vec::from_iter(blocks.iter().flat_map(|it| &it.sources).map(|it| &*it.name)).join(", ");
    let mangled = format!("{}{symbol}", symbol.len());
    let mut items = units.iter().flat_map(|unit| &unit.items).filter(|item| item.is_definition());
    let advice = match items.find(|item| item.name.starts_with("_Z") && item.name.contains(&mangled)) {
        Some(item) => format!("it has C++ linkage: make it `extern \"C\"`, or write `#[link_name = \"{}\"]`", item.name),
        None => "it must be `extern \"C\" __device__`, not `static` or `inline`, and nvcc needs `-rdc=true`".into(),
    };
    format!("`{symbol}` is not defined in {files}; it is declared in {user}\n{advice}")
}

/// Whether `variant` calls machine code.
pub fn is_partial(variant: &Variant) -> bool {
    variant.ptx.starts_with(PARTIAL)
}

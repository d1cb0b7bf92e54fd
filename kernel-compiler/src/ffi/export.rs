//! Gives an export the parameters that nvcc would, and joins a crate's exports into one module.

use super::header::{self, Declared};
use super::types::Ty;
use super::{Prototype, unreadable};
use crate::error::{Error, Result};
use crate::ir::address_space::GLOBAL_SPACE;
use crate::ir::{entry, markers, operations};
use crate::llvm::{Builder, Linkage, Module, Value};
use crate::ptx::{self, Unit};
use kernel_image::Instance;
use kernel_image::contract::abi::{Context, Options};
use kernel_image::contract::{ffi, operation};
use std::fmt::Write;
use std::mem::offset_of;

pub struct Export {
    prototype: Prototype,
    docs: String,
    run: Value,
    is_kernel: bool,
}

impl Export {
    /// What the module's kernel stands for, if it is an export.
    pub fn find(module: &Module) -> Result<Option<Self>> {
        let read = |operands: Vec<Value>| {
            let memory = operands[0].pointee()?;
            Some(Self {
                prototype: Prototype::read(&memory, offset_of!(ffi::Export, prototype))?,
                docs: memory.string(offset_of!(ffi::Export, docs))?,
                run: memory.pointer(offset_of!(ffi::Export, run))?,
                is_kernel: *memory.bytes.get(offset_of!(ffi::Export, is_kernel))? != 0,
            })
        };
        let found = operations::find(module, operation::EXPORT).next();
        found.map(|operands| read(operands).ok_or_else(unreadable)).transpose()
    }

    pub fn symbol(&self) -> &str {
        &self.prototype.symbol
    }

    pub fn noun(&self) -> &'static str {
        if self.is_kernel { "kernel" } else { "function" }
    }

    /// Makes the module's entry, in place of `entry_point::wrap`.
    pub fn wrap(&self, module: &Module, options: &Options) -> Result<Declared> {
        let Prototype { symbol, result, params } = &self.prototype;
        if header::identifier(symbol) != *symbol {
            return Err(Error::kernel(format!(
                "can't be exported as `{symbol}`, which C++ reserves"
            )));
        }
        let values = [&result.ty].into_iter().chain(params.iter().map(|(_, param)| &param.ty));
        let mut body = format!("%frame = alloca [{} x ptr]\n", params.len() + 1);
        let mut declared = Vec::new();
        for (n, ty) in values.enumerate() {
            let (bytes, align) = ty.layout();
            _ = writeln!(
                body,
                "%at{n} = alloca [{bytes} x i8], align {align}
                %slot{n} = getelementptr ptr, ptr %frame, i64 {n}
                store ptr %at{n}, ptr %slot{n}"
            );
            if n == 0 || *ty == Ty::Void {
                continue;
            }
            declared.push(format!("{} %value{n}", ty.parameter()));
            _ = match ty.scalar() {
                Some((scalar, _)) => writeln!(body, "store {scalar} %value{n}, ptr %at{n}"),
                None => writeln!(
                    body,
                    "call void @llvm.memcpy.p0.p0.i64(ptr align {align} %at{n}, ptr align {align} %value{n}, i64 {bytes}, i1 false)"
                ),
            };
        }
        let (attribute, returned) = result.ty.result();
        let end = match result.ty {
            Ty::Void => "ret void".into(),
            _ => format!("%returned = load {returned}, ptr %at0\nret {returned} %returned"),
        };
        let (name, declared) = (entry::NAME, declared.join(", "));
        let convention = if self.is_kernel { "ptx_kernel" } else { "" };
        self.run.set_name("kernel.export");
        self.run.set_linkage(Linkage::External);
        // Only a definition that the module asks for is linked.
        module.declare(name, module.context.void().function(&[]));
        module.link_text(&format!(
            "declare void @kernel.export(ptr)
            define {convention} {attribute} {returned} @{name}({declared}) convergent nounwind {{
            {body}call void @kernel.export(ptr %frame)
            {end}
            }}"
        ))?;
        entry::set_limits(entry::of(module), options);
        entry::inline_callees(entry::of(module));
        Ok(header::declare(&self.prototype, &self.docs, self.is_kernel))
    }
}

/// There is no stream to ask, so the code that wants a stream's context gets one of its own.
pub fn own_context(module: &Module) {
    let mut context = None;
    for call in module.calls(markers::CONTEXT) {
        let context = *context.get_or_insert_with(|| {
            let ty = module.context.bytes(size_of::<Context>() as u64);
            let context = module.add_variable("context", ty, GLOBAL_SPACE, 8);
            context.initialise(ty.zero(), true);
            context.set_linkage(Linkage::Internal);
            context
        });
        call.replace(Builder::before(call).assembly(
            call.ty(),
            "mov.u64 $0, $1;",
            "=l,l",
            false,
            &[context],
        ));
    }
}

/// Refuses an export that needs the runtime's help.
pub fn check(instance: &Instance) -> Result<()> {
    if instance.symbols.is_empty() {
        return Ok(());
    }
    let advice = "only the runtime can set one up: pass its value or its address as an argument";
    Err(Error::kernel(format!("is exported, and uses a `device_static!`\n{advice}")))
}

/// The PTX and the header of a crate's exports.
pub fn join(crate_name: &str, exports: &[(&Instance, &Declared)]) -> Result<(String, String)> {
    let mut exports = exports.to_vec();
    exports.sort_by_key(|(instance, _)| &instance.entry);
    if let Some([(first, _), (second, _)]) =
        exports.array_windows().find(|[a, b]| a.0.entry == b.0.entry)
    {
        let (name, [first, second]) =
            (&first.entry, [first, second].map(|it| &it.signature.location));
        return Err(Error::user(format!("`{name}` is exported at both {first} and {second}")));
    }
    let header = header::write(crate_name, exports.iter().map(|export| export.1))?;
    let parse = |(instance, _): &(&Instance, _)| {
        let name = format!("the export at {}", instance.signature.location);
        Unit::parse(&name, &instance.variants[0].ptx)
    };
    let units = exports.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    if units.is_empty() {
        return Ok((String::new(), header));
    }
    Ok((ptx::link(&Vec::from_iter(&units), &[], false)?.ptx, header))
}

//! Replaces the runtime's `gpu!` operations, which `kernel_image::contract::operation` lists.

use super::inline_ptx;
use crate::error::{Error, Result};
use crate::ir::address_space::shared_variable;
use crate::ir::markers::COOPERATIVE;
use crate::ir::operations;
use crate::llvm::{Builder, Module, Type, Value};
use kernel_image::contract::operation as spec;
use std::collections::HashMap;
use std::fmt::Write;

pub fn bind(module: &Module) -> Result<()> {
    let mut binder =
        Binder { module, shared: HashMap::new(), snippets: HashMap::new(), text: String::new() };
    for (call, spec, operands) in operations::all(module) {
        let spec =
            spec.ok_or_else(|| Error::internal("a `gpu!` operation's spec is not a constant"))?;
        let result = binder
            .bind(call, &spec, &operands)
            .map_err(|error| Error::internal(format!("`{spec}`: {error}")))?;
        match result.filter(|_| call.ty() != module.context.void()) {
            Some(result) => call.replace(result),
            None => call.erase(),
        }
    }
    module.link_text(&binder.text)
}

/// Removes the requests for a cooperative launch, and says whether there were any.
pub fn take_cooperative(module: &Module) -> bool {
    module.calls(COOPERATIVE).into_iter().map(Value::erase).count() > 0
}

struct Binder<'a, 'c> {
    module: &'a Module<'c>,
    /// By the function that stands for the site.
    shared: HashMap<Value, Value>,
    /// The function made for each signature and body. `text` defines them.
    snippets: HashMap<(Type, String), Value>,
    text: String,
}

impl Binder<'_, '_> {
    fn bind(&mut self, call: Value, spec: &str, operands: &[Value]) -> Result<Option<Value>> {
        let (module, builder) = (self.module, Builder::before(call));
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let (result, ty) = (call.ty(), call.ty().function(&types));
        let (kind, rest) = spec.split_once(char::is_whitespace).unwrap_or((spec, ""));
        let function = match kind {
            spec::DECLARE | spec::EXPORT | spec::PORTABLE_MATHS => return Ok(None),
            spec::SHARED => return self.shared(operands).map(Some),
            spec::ASM | spec::PURE => {
                return assembly(&builder, result, rest, kind == spec::ASM, operands).map(Some);
            }
            spec::AT_LEAST
            | spec::REQUIRE
            | spec::UNROLL
            | spec::COOPERATIVE
            | spec::CONTEXT
            | spec::READ_ONLY
            | spec::READ_ONLY_ARGUMENT
            | spec::RESTRICT
            | spec::DYNAMIC_SHARED
            | spec::PARAMETER
            | spec::EXTENT => module.declare(&format!("kernel.{kind}"), ty),
            spec::IR => self.snippet(result, &types, rest.into()),
            spec::PTX => {
                let body = inline_ptx::body(rest, operands)
                    .ok_or_else(|| Error::internal("its operands don't fit"))?;
                self.snippet(result, &types, body)
            }
            spec::CALL => {
                let arguments = types.iter().enumerate().map(|(n, ty)| format!("{ty} %{n}"));
                let call = format!(
                    "call {result} @{}({})",
                    rest.trim(),
                    arguments.collect::<Vec<_>>().join(", ")
                );
                let body = if result == module.context.void() {
                    format!("{call}\nret void")
                } else {
                    format!("%result = {call}\nret {result} %result")
                };
                self.snippet(result, &types, body)
            }
            _ => return Err(Error::internal("no such operation")),
        };
        Ok(Some(builder.call(function, operands)))
    }

    /// Parsing text also renames the intrinsics that this LLVM spells differently.
    fn snippet(&mut self, result: Type, types: &[Type], body: String) -> Value {
        let (ty, name) =
            (result.function(types), format!("kernel.snippet.{}", self.snippets.len()));
        *self.snippets.entry((ty, body)).or_insert_with_key(|(_, body)| {
            let params = types.iter().enumerate().map(|(n, ty)| format!("{ty} %{n}"));
            let params = params.collect::<Vec<_>>().join(", ");
            _ = writeln!(
                self.text,
                "define {result} @{name}({params}) alwaysinline convergent nounwind {{\n{body}\n}}"
            );
            self.module.declare(&name, ty)
        })
    }

    fn shared(&mut self, operands: &[Value]) -> Result<Value> {
        let constants = match *operands {
            [site, size, align] if site.is_function() => size.integer().zip(align.integer()),
            _ => None,
        };
        let (size, align) = constants
            .ok_or_else(|| Error::internal("the site, size and alignment must be constants"))?;
        let name = format!("shared_{}", self.shared.len());
        let ty = self.module.context.bytes(size.max(1));
        let add = || shared_variable(self.module, &name, ty, align as u32);
        Ok(self.shared.entry(operands[0]).or_insert_with(add).generic())
    }
}

fn assembly(
    builder: &Builder,
    result: Type,
    text: &str,
    effects: bool,
    operands: &[Value],
) -> Result<Value> {
    let register = |ty: Type| match ty.to_string().as_str() {
        "i1" => Ok("b"),
        "i8" | "i16" => Ok("h"),
        "i32" => Ok("r"),
        "i64" | "ptr" => Ok("l"),
        "float" => Ok("f"),
        "double" => Ok("d"),
        other => Err(Error::internal(format!("PTX has no register for {other}"))),
    };
    let mut constraints = Vec::new();
    if result.to_string() != "void" {
        constraints.push(format!("={}", register(result)?));
    }
    let number = |after: &str| after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let immediates: Vec<usize> = text.split('#').skip(1).filter_map(number).collect();
    for operand in operands {
        let is_immediate = immediates.contains(&constraints.len());
        constraints.push(if is_immediate { "n" } else { register(operand.ty())? }.into());
    }
    constraints.extend(effects.then(|| "~{memory}".into()));
    let call = builder.assembly(
        result,
        &text.replace('#', "$"),
        &constraints.join(","),
        effects,
        operands,
    );
    if effects {
        call.add_attribute("convergent");
    } else {
        call.add_attribute("willreturn");
        // With the value 0, this attribute means that no memory is touched.
        call.add_attribute("memory");
    }
    Ok(call)
}

//! Takes each message apart, down to plain values.
//!
//! Each step replaces a pointer with loads through it. LLVM then forwards the stores that built the
//! `fmt::Arguments` to those loads, which shows the next step a constant: a template, a formatter
//! or a vtable. Where that stalls on a function's parameter, the function is inlined.

use super::{Draft, Messages, Part, calls, force_inline};
use crate::error::{Error, Result};
use crate::ir::fmt::encoding::{ARGUMENT_SIZE, CHECKED, FIRST_METHOD};
use crate::ir::fmt::formatter::{self, Ty};
use crate::ir::fmt::template::{self, Item};
use crate::ir::markers::{PANIC, PRINT};
use crate::llvm::{Builder, Machine, Module, Opcode, Value};
use crate::names;
use kernel_image::contract::abi::{Options, STACK_OVERFLOW};
use kernel_image::{Format, Location, Scalar, Shape, SiteKind, Style};
use std::collections::HashSet;

const TIDY: &str = "sroa,sccp,instsimplify,simplifycfg";
/// Far more than the standard library's deepest nesting of messages.
const MAX_ROUNDS: usize = 64;
/// Arrays up to this long are sent from registers. Longer ones must lie in memory.
const MAX_UNPACKED: u64 = 32;

type Parts = Vec<(Part, Vec<Value>)>;

impl Messages {
    pub fn resolve(
        module: &Module,
        machine: &Machine,
        options: &Options,
        fallback: Location,
    ) -> Result<Self> {
        let mut messages = Self { drafts: Vec::new(), sites: Vec::new(), fallback };
        messages.replace_sinks(module, options);
        for function in module.functions().filter(|function| !function.is_declaration()) {
            let symbol = function.name();
            let builds_arguments = symbol.contains("3fmt") && {
                let path = names::path(&symbol);
                path.starts_with("core::fmt::rt::") || path.starts_with("core::fmt::Arguments::")
            };
            if builds_arguments || function.has_attribute("noreturn") {
                force_inline(function);
            }
        }

        let inline = format!("always-inline,globaldce,function({TIDY})");
        machine.run(module, &inline)?;
        for _ in 0..MAX_ROUNDS {
            let (mut changed, mut stalled) = (HashSet::new(), Vec::new());
            for call in calls(module) {
                let function = call.function();
                match messages.advance(module, call) {
                    Some(true) => _ = changed.insert(function),
                    Some(false) => stalled.push(function),
                    None => {}
                }
            }
            for &function in &changed {
                machine.run_on(function, TIDY)?;
            }
            if changed.is_empty() {
                if stalled.into_iter().filter(|&function| force_inline(function)).count() == 0 {
                    break;
                }
                machine.run(module, &inline)?;
            }
        }
        machine.run(module, "globaldce")?;
        messages.give_up(module)?;
        Ok(messages)
    }

    /// Turns the calls of std's entry points into messages.
    fn replace_sinks(&mut self, module: &Module, options: &Options) {
        let null = module.context.pointer().zero();
        let text = |text: &str| (Part::Text(text.into()), Vec::new());
        let value =
            |shape, operands: &[Value]| (Part::Value(shape, Format::default()), operands.to_vec());
        let size = |operand| value(Shape::Scalar(Scalar::Unsigned(8)), &[operand]);
        for sink in ["panic", "bounds", "panic_any", "abort", "stdout", "stderr"] {
            for call in module.calls(&format!("kernel.{sink}")) {
                let operands = call.arguments();
                let arguments = || vec![(Part::Arguments, operands[..2].to_vec())];
                let (kind, parts) = match (sink, &operands[..]) {
                    ("stdout", _) => (SiteKind::Stdout, arguments()),
                    ("stderr", _) => (SiteKind::Stderr, arguments()),
                    ("panic", _) => (SiteKind::Panic, arguments()),
                    // Without the call, its block is unreachable, and the check folds away.
                    ("bounds", _) if options.unchecked => {
                        call.erase();
                        continue;
                    }
                    ("bounds", &[index, len, _]) => {
                        let start = text("index out of bounds: the len is ");
                        (
                            SiteKind::Panic,
                            vec![start, size(len), text(" but the index is "), size(index)],
                        )
                    }
                    ("panic_any", &[start, len, _])
                        if len.integer().and_then(|len| start.string(len)).is_some() =>
                    {
                        (SiteKind::Panic, vec![value(Shape::Str, &[start, len])])
                    }
                    ("panic_any", _) => (SiteKind::Panic, vec![text("Box<dyn Any>")]),
                    _ => (SiteKind::Panic, vec![text("the kernel aborted")]),
                };
                let location = operands.last().copied().filter(|_| kind == SiteKind::Panic);
                self.rewrite(module, call, kind, location.unwrap_or(null), parts);
            }
        }
    }

    /// Adds the panic of a thread that has used up its `limit` bytes of stack.
    pub fn stack_overflow(&mut self, module: &Module, builder: &Builder, limit: Value) {
        let [start, end] = STACK_OVERFLOW.map(|text| (Part::Text(text.into()), Vec::new()));
        let limit =
            (Part::Value(Shape::Scalar(Scalar::Unsigned(8)), Format::default()), vec![limit]);
        self.insert(
            module,
            builder,
            SiteKind::Panic,
            module.context.pointer().zero(),
            vec![start, limit, end],
        );
    }

    /// Adds a panic with a fixed message.
    pub fn panic(&mut self, module: &Module, builder: &Builder, message: &str) {
        let parts = vec![(Part::Text(message.into()), Vec::new())];
        self.insert(module, builder, SiteKind::Panic, module.context.pointer().zero(), parts);
    }

    fn rewrite(
        &mut self,
        module: &Module,
        call: Value,
        kind: SiteKind,
        location: Value,
        parts: Parts,
    ) {
        self.insert(module, &Builder::before(call), kind, location, parts);
        call.erase();
    }

    fn insert(
        &mut self,
        module: &Module,
        builder: &Builder,
        kind: SiteKind,
        location: Value,
        parts: Parts,
    ) {
        let context = module.context;
        let panics = kind == SiteKind::Panic;
        let marker = module.declare(if panics { PANIC } else { PRINT }, context.void().variadic());
        // Merged calls would lose their drafts and their lines.
        let flags: &[&str] = if panics { &["noreturn", "cold"] } else { &["willreturn"] };
        ["nomerge", "nounwind"].iter().chain(flags).for_each(|flag| marker.add_attribute(flag));

        let mut operands = vec![context.int(32).constant(self.drafts.len() as u64), location];
        operands.extend(parts.iter().flat_map(|(_, operands)| operands));
        self.drafts.push(Draft { kind, parts: parts.into_iter().map(|(part, _)| part).collect() });
        builder.call(marker, &operands);
    }

    /// Resolves one more level of the message. Returns whether it could, or `None` if nothing is
    /// left.
    fn advance(&mut self, module: &Module, call: Value) -> Option<bool> {
        let (kind, location, parts) = self.read(call);
        parts.iter().find(|(part, _)| is_pending(part))?;
        let loader = Loader { module, builder: Builder::before(call) };
        let (mut advanced, mut next) = (false, Vec::new());
        for (part, operands) in parts {
            let step = match (&part, &operands[..]) {
                (Part::Arguments, &[template, arguments]) => loader.arguments(template, arguments),
                (Part::Placeholder(format), &[ref counts @ .., value, formatter])
                    if formatter.is_function() =>
                {
                    Some(vec![loader.placeholder(*format, counts, value, formatter)])
                }
                _ => None,
            };
            advanced |= step.is_some();
            next.extend(step.unwrap_or_else(|| vec![(part, operands)]));
        }
        if advanced {
            self.rewrite(module, call, kind, location, next);
        }
        Some(advanced)
    }

    /// What is still unknown is chosen at run time. A panic keeps its location and the rest of its
    /// text.
    fn give_up(&mut self, module: &Module) -> Result<()> {
        for call in calls(module) {
            let (kind, location, mut parts) = self.read(call);
            if !parts.iter().any(|(part, _)| is_pending(part)) {
                continue;
            }
            if kind != SiteKind::Panic
                && parts.iter().any(|(part, _)| matches!(part, Part::Arguments))
            {
                if !CHECKED.arguments {
                    return Err(Error::environment(
                        "it prints, and this Rust's `format_args!` has an unknown encoding",
                    ));
                }
                let frame = call.frames().map(|frame| frame.location()).find(|line| !line.is_std());
                return Err(Error::kernel(format!(
                    "prints at {} with a format that is not known when it is built\n\
                     write the format string in the `println!` itself",
                    frame.as_ref().unwrap_or(&self.fallback)
                )));
            }
            for part in parts.iter_mut().filter(|(part, _)| is_pending(part)) {
                *part = (Part::Value(Shape::Opaque("value".into()), Format::default()), Vec::new());
            }
            self.rewrite(module, call, kind, location, parts);
        }
        Ok(())
    }
}

fn is_pending(part: &Part) -> bool {
    matches!(part, Part::Arguments | Part::Placeholder(_))
}

/// Whether this is the address of a list of arguments, and so not a tagged length.
fn comes_from_memory(pointer: Value) -> bool {
    match pointer.opcode() {
        Opcode::GetElementPtr => comes_from_memory(pointer.operand(0)),
        opcode => opcode == Opcode::Alloca || pointer.is_global() || pointer.integer().is_some(),
    }
}

struct Loader<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder,
}

impl Loader<'_, '_> {
    fn pointer(&self, address: Value, at: u64) -> Value {
        self.builder.load(self.module.context.pointer(), self.builder.offset(address, at))
    }

    fn word(&self, address: Value, at: u64, bytes: u64) -> Value {
        let ty = self.module.context.int(bytes as u32 * 8);
        self.builder.widen(self.builder.load(ty, self.builder.offset(address, at)))
    }

    fn arguments(&self, template: Value, arguments: Value) -> Option<Parts> {
        if !CHECKED.arguments {
            return None;
        }
        // A plain string has its length in place of the arguments, tagged by the low bit.
        if let Some(tagged) = arguments.integer().filter(|tagged| tagged & 1 == 1) {
            return Some(vec![(Part::Text(template.string(tagged >> 1)?), Vec::new())]);
        }
        if !comes_from_memory(arguments) {
            return None;
        }
        let part = |item| match item {
            Item::Text(text) => (Part::Text(text), Vec::new()),
            Item::Placeholder { value, counts, format } => {
                let counts = counts
                    .into_iter()
                    .map(|index| self.word(arguments, index * ARGUMENT_SIZE + 8, 2));
                let at = value * ARGUMENT_SIZE;
                let operands =
                    counts.chain([self.pointer(arguments, at), self.pointer(arguments, at + 8)]);
                (Part::Placeholder(format), operands.collect())
            }
        };
        Some(template::parse(&template.pointee()?.bytes)?.into_iter().map(part).collect())
    }

    fn placeholder(
        &self,
        mut format: Format,
        counts: &[Value],
        mut address: Value,
        formatter: Value,
    ) -> (Part, Vec<Value>) {
        let (mut ty, style) = formatter::formatted_by(formatter);
        let mut operands = counts.to_vec();
        while let Ty::Reference(target) = &ty {
            match **target {
                Ty::Formatter => {
                    let method = self.pointer(self.pointer(address, 8), FIRST_METHOD);
                    operands.extend([self.pointer(address, 0), method]);
                    return (Part::Placeholder(format), operands);
                }
                Ty::Reference(_) | Ty::Arguments => {
                    (address, ty) = (self.pointer(address, 0), (**target).clone())
                }
                _ => break,
            }
        }
        if ty == Ty::Arguments {
            return (Part::Arguments, vec![self.pointer(address, 0), self.pointer(address, 8)]);
        }
        // The template has already said whether `Debug` is to be hexadecimal.
        if style != Style::Debug || format.style == Style::Display {
            format.style = style;
        }
        let shape = self.value(&ty, address, &mut operands);
        (Part::Value(shape, format), operands)
    }

    /// Adds the operands for the `ty` at `address`.
    fn value(&self, ty: &Ty, address: Value, operands: &mut Vec<Value>) -> Shape {
        let mut run = |shape| {
            operands.extend([self.pointer(address, 0), self.word(address, 8, 8)]);
            shape
        };
        let opaque = || Shape::Opaque(ty.label());
        match ty {
            Ty::Scalar(scalar) => {
                let starts = (0..scalar.size()).step_by(8);
                operands.extend(starts.map(|at| self.word(address, at, scalar.size().min(8))));
                Shape::Scalar(*scalar)
            }
            Ty::Reference(target) => match &**target {
                Ty::Str => run(Shape::Str),
                Ty::Slice(item) => item
                    .dense()
                    .map_or_else(opaque, |(scalar, dims)| run(Shape::List(scalar, dims))),
                sized if sized.size().is_some() => {
                    self.value(sized, self.pointer(address, 0), operands)
                }
                _ => opaque(),
            },
            Ty::Array(item, len) => match (item.dense(), item.size()) {
                (Some((scalar, dims)), _) if len * dims.iter().product::<u64>() > MAX_UNPACKED => {
                    operands.extend([address, self.module.context.int(64).constant(*len)]);
                    Shape::List(scalar, dims)
                }
                (_, Some(size)) => {
                    let items = (0..*len).map(|n| {
                        self.value(item, self.builder.offset(address, n * size), operands)
                    });
                    Shape::Array(items.collect())
                }
                _ => opaque(),
            },
            _ => opaque(),
        }
    }
}

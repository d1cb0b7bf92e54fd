//! Numbers the messages that survived optimisation, and writes the code that sends them.

use super::{Messages, Part, calls, counts, force_inline};
use crate::error::Result;
use crate::ir::entry;
use crate::ir::fmt::location;
use crate::ir::markers::{self, CONTEXT};
use crate::link::shims::maths::IN_PORTABLE;
use crate::llvm::{Builder, Machine, Module, Value};
use kernel_image::contract::abi::{Context, LogEntry, PAYLOAD_BYTES};
use kernel_image::{Format, KEY_PLACEHOLDER, Location, Piece, Shape, Site, SiteKind};
use std::collections::HashMap;
use std::fmt::Write;
use std::mem::offset_of;

/// A call ties registers to the calling convention, and a shared block makes ptxas keep track of
/// reconvergence on the passing side. So each site has its own copy of the code that sends, unless
/// there are so many that the kernel would be slow to load.
const MOST_INLINED: usize = 64;

/// One thing in a payload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Field {
    Word,
    /// A string or list with items of this size. Its operands are an address and a length.
    Run(u64),
}

#[derive(Default)]
struct Payload {
    fields: Vec<Field>,
    operands: Vec<Value>,
}

impl Messages {
    /// Inlines the functions in which a panic's line is not yet known.
    pub fn inline_for_lines(&self, module: &Module, machine: &Machine) -> Result<()> {
        loop {
            let unknown = calls(module)
                .into_iter()
                .filter(|&call| markers::is_panic(call) && lines(call).is_none())
                // These checks never fail, so their lines are not worth a copy for each caller.
                .filter(|call| call.function().string_attribute(IN_PORTABLE).is_none());
            if unknown.filter(|call| force_inline(call.function())).count() == 0 {
                return Ok(());
            }
            machine.run(module, "always-inline,globaldce,function(instsimplify)")?;
        }
    }

    pub fn finish(&mut self, module: &Module, machine: &Machine, inline: bool) -> Result<()> {
        let context = module.context;
        let (word, calls) = (context.int(64), calls(module));
        let inline = inline || calls.len() <= MOST_INLINED;
        let (mut senders, mut text) = (HashMap::new(), library());
        for call in calls {
            let (kind, payload, site) = self.number(call);
            let builder = Builder::before(call);
            let stream = builder.call(module.declare(CONTEXT, word.function(&[])), &[]);
            let operands =
                [vec![stream, context.int(32).constant(site)], payload.operands].concat();

            let name = format!("kernel.send.{}", senders.len());
            let key = (kind == SiteKind::Panic, payload.fields);
            let sender = *senders.entry(key).or_insert_with_key(|(panics, fields)| {
                text += &sender(&name, *panics, inline, fields);
                let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
                module.declare(&name, context.void().function(&types))
            });
            builder.call(sender, &operands);
            call.erase();
        }
        if senders.is_empty() {
            return Ok(());
        }
        module.link_text(&text)?;
        entry::internalise(module);
        machine.run(module, "always-inline,globaldce")
    }

    /// Finds or adds the site of a message.
    fn number(&mut self, call: Value) -> (SiteKind, Payload, u64) {
        let (kind, _, parts) = self.read(call);
        let (mut pieces, mut payload) = (Vec::new(), Payload::default());
        for (part, operands) in parts {
            let mut operands = operands.into_iter();
            match part {
                Part::Text(text) => pieces.push(Piece::Text(text)),
                Part::Value(shape, format) => {
                    operands
                        .by_ref()
                        .take(counts(&format))
                        .for_each(|count| payload.add(Field::Word, [count]));
                    pieces.push(Piece::Value(payload.add_value(shape, &mut operands), format));
                }
                Part::Arguments | Part::Placeholder(_) => {
                    unreachable!("every message was resolved")
                }
            }
        }
        if kind == SiteKind::Panic && fixed_bytes(&payload.fields) > PAYLOAD_BYTES as u64 {
            payload = Payload::default();
            for piece in pieces.iter_mut().filter(|piece| matches!(piece, Piece::Value(..))) {
                *piece = Piece::Value(Shape::Opaque("value".into()), Format::default());
            }
        }
        let (location, origin) =
            lines(call).unwrap_or_else(|| (self.fallback.clone(), given_location(call)));
        let site = Site { kind, location, origin, pieces };
        let index = self.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.sites.push(site);
            self.sites.len() - 1
        });
        (kind, payload, index as u64)
    }
}

fn library() -> String {
    let values = [
        ("$CODE", offset_of!(Context, code) as i64),
        ("$RECORD", offset_of!(Context, record) as i64),
        ("$LOG", offset_of!(Context, log) as i64),
        ("$CAPACITY", offset_of!(Context, log_capacity) as i64),
        ("$USED", offset_of!(Context, log_used) as i64),
        ("$DROPPED", offset_of!(Context, log_dropped) as i64),
    ];
    let fill = |text: String, (name, value): &(&str, i64)| text.replace(name, &value.to_string());
    values.iter().fold(include_str!("send.ll").replace("$KEY", KEY_PLACEHOLDER), fill)
}

/// The `&Location` of a panic, if it is a constant.
fn given_location(call: Value) -> Option<Location> {
    location::caller_location(call.operand(1))
}

/// The user's line, and the standard library's if the panic began there.
pub(super) fn lines(call: Value) -> Option<(Location, Option<Location>)> {
    let given = given_location(call);
    match given {
        Some(location) if !location.is_std() => Some((location, None)),
        None if call.operand(1).is_parameter() => None,
        origin => {
            let users = call
                .frames()
                .find(|frame| !frame.full_location().is_std() && frame.location().line != 0)?;
            Some((users.location(), origin))
        }
    }
}

impl Payload {
    fn add(&mut self, field: Field, operands: impl IntoIterator<Item = Value>) {
        self.fields.push(field);
        self.operands.extend(operands);
    }

    /// Gives the shape back with each constant string as a literal, which need not be sent.
    fn add_value(&mut self, shape: Shape, operands: &mut impl Iterator<Item = Value>) -> Shape {
        if let Shape::Array(items) = shape {
            return Shape::Array(
                items.into_iter().map(|item| self.add_value(item, operands)).collect(),
            );
        }
        let own: Vec<_> = operands.take(super::operands(&shape)).collect();
        match &shape {
            Shape::Str => match own[1].integer().and_then(|len| own[0].string(len)) {
                Some(text) => return Shape::Literal(text),
                None => self.add(Field::Run(1), own),
            },
            Shape::List(scalar, dims) => {
                self.add(Field::Run(scalar.size() * dims.iter().product::<u64>()), own)
            }
            _ => own.into_iter().for_each(|word| self.add(Field::Word, [word])),
        }
        shape
    }
}

/// The size of the words, and of the two lengths of each string or slice.
fn fixed_bytes(fields: &[Field]) -> u64 {
    fields.iter().map(|field| if *field == Field::Word { 8 } else { 16 }).sum()
}

/// The IR of a function that takes the context, a site and the operands of the fields.
fn sender(name: &str, panics: bool, inline: bool, fields: &[Field]) -> String {
    const AT: &str = "ptr addrspace(1)";
    let runs = fields.iter().filter(|field| **field != Field::Word).count() as u64;
    let words = (fields.len() as u64 - runs) * 8;
    let run_room = (PAYLOAD_BYTES as u64).saturating_sub(fixed_bytes(fields)) / runs.max(1) / 8 * 8;

    let mut params = String::from("i64 %context, i32 %site");
    let mut sizing = format!("%size0 = add i64 {}, {words}\n", size_of::<LogEntry>());
    let mut writing = String::new();
    for (n, field) in fields.iter().enumerate() {
        let next = n + 1;
        match *field {
            Field::Word => {
                _ = write!(params, ", i64 %word{n}");
                _ = writeln!(sizing, "%size{next} = add i64 %size{n}, 0");
                _ = writeln!(
                    writing,
                    "%at{next} = call {AT} @kernel.put({AT} %at{n}, i64 %word{n})"
                );
            }
            Field::Run(item) => {
                let most = if panics { (run_room / item.max(1)) as i64 } else { -1 };
                _ = write!(params, ", ptr %from{n}, i64 %len{n}");
                _ = writeln!(
                    sizing,
                    "%run{n} = call i64 @kernel.run_size(i64 %len{n}, i64 {item})"
                );
                _ = writeln!(sizing, "%size{next} = add i64 %size{n}, %run{n}");
                _ = writeln!(
                    writing,
                    "%at{next} = call {AT} @kernel.put_run({AT} %at{n}, ptr %from{n}, i64 %len{n}, i64 {item}, i64 {most})"
                );
            }
        }
    }
    let body = if panics {
        format!(
            "%first = call i1 @kernel.claim(i64 %context)
            br i1 %first, label %write, label %done
            write:
            %record = call {AT} @kernel.record(i64 %context)
            %at0 = call {AT} @kernel.begin_panic({AT} %record, i32 %site)
            {writing}
            store atomic i32 1, {AT} %record release, align 4
            br label %done
            done:
            call void @kernel.exit()
            unreachable"
        )
    } else {
        let len = fields.len();
        format!(
            "{sizing}
            %at0 = call {AT} @kernel.begin_print(i64 %context, i32 %site, i64 %size{len})
            %dropped = icmp eq {AT} %at0, null
            br i1 %dropped, label %done, label %write
            write:
            {writing}
            br label %done
            done:
            ret void"
        )
    };
    let inlining = if inline { "alwaysinline" } else { "noinline" };
    format!("\ndefine void @{name}({params}) {inlining} {{\n{body}\n}}\n")
}

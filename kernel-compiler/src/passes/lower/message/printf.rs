//! The messages of an export, which has no runtime to format them.
//!
//! A print is a `printf`. A panic is one too if it has values to show, and then a failed `assert`.

use super::finish::lines;
use super::{Messages, Part, calls, counts};
use crate::error::Result;
use crate::ir::entry;
use crate::llvm::{Builder, Module, Value};
use kernel_image::{Format, Location, Scalar, Shape, SiteKind, Style};
use std::fmt::Write;

/// The most values that the driver's `printf` takes.
const MOST_VALUES: usize = 32;

const LIBRARY: &str = r#"
declare i32 @vprintf(ptr, ptr)
declare void @__assertfail(ptr, ptr, i32, ptr, i64)
@kernel.true = private constant [5 x i8] c"true\00"
@kernel.false = private constant [6 x i8] c"false\00"
"#;

#[derive(Default)]
struct Message {
    /// With `{}` for each value.
    outline: String,
    format: String,
    words: Vec<Value>,
    /// The IR that makes `%valueN` of each `%wordN`, and stores it for `printf`.
    code: String,
}

impl Message {
    fn add_text(&mut self, text: &str) {
        self.outline += text;
        self.format += &text.replace('%', "%%");
    }

    fn add(&mut self, shape: &Shape, format: Format, operands: &[Value]) {
        let constant = || operands[0].string(operands[1].integer()?);
        match shape {
            &Shape::Scalar(scalar) if scalar.size() <= 8 && self.words.len() < MOST_VALUES => {
                self.add_scalar(scalar, format, operands[0])
            }
            Shape::Literal(text) => self.add_text(text),
            Shape::Opaque(name) => self.add_text(&format!("<{name}>")),
            Shape::Str => self.add_text(&constant().unwrap_or("<str>".into())),
            _ => self.add_text("<value>"),
        }
    }

    fn add_scalar(&mut self, scalar: Scalar, format: Format, word: Value) {
        let (n, bits) = (self.words.len(), scalar.size() * 8);
        let narrow = format!("%narrow{n} = trunc i64 %word{n} to i{}\n", bits.min(32));
        let float = |ty: &str| {
            format!(
                "{narrow}%float{n} = bitcast i{bits} %narrow{n} to {ty}\n%value{n} = fpext {ty} %float{n} to double"
            )
        };
        let same = |ty: &str| format!("%value{n} = bitcast i64 %word{n} to {ty}");
        let real = match (format.style, format.precision.flatten()) {
            (Style::LowerExp | Style::UpperExp, precision) => {
                format!(".{}e", precision.unwrap_or(6))
            }
            (_, Some(precision)) => format!(".{precision}f"),
            _ => if scalar == Scalar::F64 { ".15g" } else { ".7g" }.into(),
        };
        let (conversion, ty, code) = match (scalar, format.style) {
            (Scalar::F16, _) => (&*real, "double", float("half")),
            (Scalar::Bf16, _) => (&*real, "double", float("bfloat")),
            (Scalar::F32, _) => (&*real, "double", float("float")),
            (Scalar::F64, _) => (&*real, "double", same("double")),
            (Scalar::Bool, _) => {
                let choice = format!("select i1 %set{n}, ptr @kernel.true, ptr @kernel.false");
                ("s", "ptr", format!("%set{n} = trunc i64 %word{n} to i1\n%value{n} = {choice}"))
            }
            (Scalar::Char, _) => ("llx", "i64", same("i64")),
            (_, Style::LowerHex | Style::DebugLowerHex) => ("llx", "i64", same("i64")),
            (_, Style::UpperHex | Style::DebugUpperHex) => ("llX", "i64", same("i64")),
            (_, Style::Octal) => ("llo", "i64", same("i64")),
            (Scalar::Signed(..8), _) => {
                ("lld", "i64", format!("{narrow}%value{n} = sext i{bits} %narrow{n} to i64"))
            }
            (Scalar::Signed(_), _) => ("lld", "i64", same("i64")),
            (Scalar::Unsigned(_), _) => ("llu", "i64", same("i64")),
        };
        let flags = [
            (format.plus, "+"),
            (format.zero, "0"),
            (format.align.is_some_and(|it| it.1 == '<'), "-"),
        ];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let width = format.width.flatten().map(|width| width.to_string()).unwrap_or_default();
        let prefix = if scalar == Scalar::Char { "U+" } else { "" };
        _ = write!(self.format, "{prefix}%{flags}{width}{conversion}");
        _ = writeln!(
            self.code,
            "{code}\n%at{n} = getelementptr i64, ptr %values, i64 {n}\nstore {ty} %value{n}, ptr %at{n}"
        );
        self.outline += "{}";
        self.words.push(word);
    }

    /// The IR of a function that takes the words and sends the message.
    fn define(&self, name: &str, panic: Option<(Location, &str)>) -> String {
        let mut text = String::new();
        let mut string = |part: &str, value: &str| {
            let bytes: String = value.bytes().map(|byte| format!("\\{byte:02X}")).collect();
            _ = writeln!(
                text,
                "@{name}.{part} = private constant [{} x i8] c\"{bytes}\\00\"",
                value.len() + 1
            );
            format!("ptr @{name}.{part}")
        };
        let print = |format| format!("call i32 @vprintf({format}, ptr %values)\n");
        let end = match panic {
            None => print(string("format", &self.format)) + "ret void",
            Some((location, function)) => {
                let escaped = location.to_string().replace('%', "%%");
                let format = string("format", &format!("panicked at {escaped}: {}\n", self.format));
                let print = if self.words.is_empty() { String::new() } else { print(format) };
                let [outline, file, function] =
                    [("outline", &*self.outline), ("file", &location.file), ("function", function)]
                        .map(|(part, value)| string(part, value));
                let line = location.line;
                format!(
                    "{print}call void @__assertfail({outline}, {file}, i32 {line}, {function}, i64 1)\ncall void @llvm.trap()\nunreachable"
                )
            }
        };
        let params =
            Vec::from_iter((0..self.words.len()).map(|n| format!("i64 %word{n}"))).join(", ");
        let (len, code) = (self.words.len().max(1), &self.code);
        text + &format!(
            "define void @{name}({params}) noinline nounwind {{\n%values = alloca [{len} x i64]\n{code}{end}\n}}\n"
        )
    }
}

impl Messages {
    /// In place of [`Self::finish`], for the export `function`.
    pub fn finish_as_c(&self, module: &Module, function: &str) -> Result<()> {
        let mut text = String::from(LIBRARY);
        for (number, call) in calls(module).into_iter().enumerate() {
            let (mut message, (kind, _, parts)) = (Message::default(), self.read(call));
            for (part, operands) in parts {
                match part {
                    Part::Text(text) => message.add_text(&text),
                    Part::Value(shape, format) => {
                        message.add(&shape, format, &operands[counts(&format)..])
                    }
                    Part::Arguments | Part::Placeholder(_) => {
                        unreachable!("every message was resolved")
                    }
                }
            }
            let location = lines(call).map_or_else(|| self.fallback.clone(), |(users, _)| users);
            let name = format!("kernel.say.{number}");
            text +=
                &message.define(&name, (kind == SiteKind::Panic).then_some((location, function)));
            let ty =
                module.context.void().function(&vec![module.context.int(64); message.words.len()]);
            Builder::before(call).call(module.declare(&name, ty), &message.words);
            call.erase();
        }
        module.link_text(&text)?;
        entry::internalise(module);
        Ok(())
    }
}

//! A profile in Chrome's Trace Event Format, which Perfetto opens.

use super::{Kind, Profile, Span};
use miniserde::{Serialize, json};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

type Object<'a> = BTreeMap<&'static str, &'a dyn Serialize>;

/// The device is shown as a process, and stream `n` as its thread `n + 1`. Perfetto takes 0 for the
/// idle task.
const PROCESS: u32 = 1;

impl Profile {
    /// Writes the spans in Chrome's JSON trace format, which <https://ui.perfetto.dev> opens. Each
    /// stream is a track. The writes are buffered.
    ///
    /// # Errors
    ///
    /// The error of `writer`.
    #[doc(alias("Perfetto", "export_chrome_trace"))]
    pub fn write_trace(&self, writer: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(writer);
        let device = match self.omitted_spans() {
            0 => self.device.clone(),
            omitted => format!("{}, without the last {omitted} spans", self.device),
        };
        writeln!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        out.write_all(metadata_event("process_name", 0, &device).as_bytes())?;
        for stream in 0..self.spans().map(|span| span.stream + 1).max().unwrap_or(0) {
            write!(
                out,
                ",\n{}",
                metadata_event("thread_name", stream, &format!("Stream {stream}"))
            )?;
        }
        self.spans().try_for_each(|span| write!(out, ",\n{}", complete_event(&span)))?;
        writeln!(out, "\n]}}")?;
        out.flush()
    }
}

fn event(phase: &str, stream: usize, fields: &[(&'static str, &dyn Serialize)]) -> String {
    let thread = stream + 1;
    let common: [(_, &dyn Serialize); _] = [("ph", &phase), ("pid", &PROCESS), ("tid", &thread)];
    json::to_string(&Object::from_iter(common.iter().chain(fields).copied()))
}

fn metadata_event(what: &str, stream: usize, name: &str) -> String {
    event("M", stream, &[("name", &what), ("args", &BTreeMap::from([("name", name)]))])
}

fn complete_event(span: &Span<'_>) -> String {
    let category = match span.row.kind {
        Kind::Kernel => "kernel",
        Kind::Memcpy => "copy",
        Kind::Memset => "fill",
        Kind::Replay => "replay",
        Kind::Range => "range",
    };
    let blocks = span.blocks.map(|blocks| blocks.to_string());
    let mut args = Object::new();
    if span.bytes > 0 {
        args.insert("bytes", &span.bytes);
    }
    if let Some(kernel) = &span.row.kernel {
        args.insert("path", &kernel.path);
        args.insert("checked", &kernel.is_checked);
        args.insert("blocks", &blocks);
        args.insert("threads", &kernel.threads);
        args.insert("shared memory", &kernel.shared_memory);
        args.insert("occupancy", &kernel.occupancy.fraction);
        args.extend(kernel.registers.as_ref().map(|it| ("registers", it as _)));
        args.extend(kernel.local_memory.as_ref().map(|it| ("local memory", it as _)));
    }
    let (name, start, duration) =
        (&span.row.name, microseconds(span.start), microseconds(span.duration));
    event(
        "X",
        span.stream,
        &[("name", name), ("cat", &category), ("ts", &start), ("dur", &duration), ("args", &args)],
    )
}

/// Perfetto multiplies by 1000 and truncates. That must give the same nanoseconds back, or spans
/// that touch would overlap, and no longer nest.
fn microseconds(time: Duration) -> f64 {
    let nanoseconds = time.as_nanos() as f64;
    let nearest = nanoseconds / 1e3;
    if nearest * 1e3 < nanoseconds { nearest.next_up() } else { nearest }
}

//! Profiles, their ranges and their traces.

use crate::common::*;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_runtime::profile::{Kind, Profile, Row, range};
use kernel_tests::on_both;
use miniserde::{Deserialize, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

#[kernel]
fn apply<F: Fn(u32) -> u32 + Copy + Send + 'static>(f: F, x: &[Slot<u32>]) {
    x[0].set(f(x[0].get()));
}

#[kernel]
fn tagged<T: 'static, const TAG: char>(x: &[Slot<u32>]) {
    x[0].set(TAG as u32 + size_of::<T>() as u32);
}

#[kernel]
fn copy_prefix(len: usize, x: &[u32], y: &[Slot<u32>]) {
    for i in grid::stride(len) {
        y[i].set(x[i]);
    }
}

device_static! {
    static FACTOR: Constant<u32> = 1;
}

#[kernel]
fn multiply(x: &[Slot<u32>]) {
    x[0].set(x[0].get() * FACTOR.get());
}

fn one() -> Grid {
    Grid::new(1, 1)
}

/// Each row's name and count, by name.
fn counts(rows: &[Row]) -> Vec<(&str, u64)> {
    let mut counts = Vec::from_iter(rows.iter().map(|row| (&*row.name, row.count)));
    counts.sort();
    counts
}

/// Each span's name, behind a dot for each range that it is in. It first checks what holds of every
/// whole profile.
fn outline(profile: &Profile) -> Vec<String> {
    let (rows, spans) = (profile.rows(), Vec::from_iter(profile.spans()));
    let shares: f64 = rows.iter().map(|row| row.share).sum();
    assert!(rows.is_empty() || (shares - 1.0).abs() < 1e-9, "{profile}");
    assert!(rows.is_sorted_by(|a, b| a.time >= b.time), "{profile}");
    assert!(profile.ranges().iter().all(|range| range.time <= profile.total()), "{profile}");
    for row in rows {
        let own = spans.iter().filter(|span| std::ptr::eq(span.row, row));
        assert_eq!(own.clone().count() as u64, row.count);
        assert_eq!(own.clone().map(|span| span.bytes).sum::<u64>(), row.bytes);
        assert_eq!(own.map(|span| span.duration).sum::<Duration>(), row.time);
    }
    for (index, span) in spans.iter().enumerate() {
        let mut earlier = spans[..index].iter().rev().filter(|it| it.stream == span.stream);
        if let Some(sibling) = earlier.clone().find(|it| it.depth == span.depth) {
            assert!(sibling.end() <= span.start, "{sibling:?} overlaps {span:?}");
        }
        if span.depth > 0 {
            let parent = earlier.find(|it| it.depth < span.depth).unwrap();
            assert!(matches!(parent.row.kind, Kind::Range | Kind::Replay));
            assert_eq!(parent.depth + 1, span.depth);
            assert!(parent.start <= span.start && span.end() <= parent.end());
        }
    }
    spans.iter().map(|span| ".".repeat(span.depth) + &span.row.name).collect()
}

#[derive(Deserialize)]
struct Trace {
    #[serde(rename = "traceEvents")]
    events: Vec<TraceEvent>,
}

#[derive(Deserialize)]
struct TraceEvent {
    ph: String,
    name: String,
    tid: usize,
    ts: Option<f64>,
    dur: Option<f64>,
    args: json::Object,
}

fn trace(profile: &Profile) -> Vec<TraceEvent> {
    let mut bytes = Vec::new();
    profile.write_trace(&mut bytes).unwrap();
    assert!(bytes.iter().all(|&byte| byte >= b' ' || byte == b'\n'));
    json::from_str::<Trace>(str::from_utf8(&bytes).unwrap()).unwrap().events
}

on_both! {
    fn each_kind_of_work_has_its_row(device) {
        warm_up(device)?;
        let (mut x, mut y) = (device.zeros::<u32>(64)?, device.zeros::<u32>(64)?);
        let mut pinned = device.pinned::<u32>(64)?;
        let profile = device.profile(|| {
            device.upload_into(&[1; 64], &mut x)?;
            device.fill(&mut y, 7)?;
            (0..3).try_for_each(|_| device.launch(Grid::new(2, 32), step(0, 2, 0, &mut x)))?;
            device.launch(0, step(0, 0, 0, &mut x))?;
            device.copy(&x.slice(..8), &mut y.slice_mut(..8))?;
            device.copy(&y, &mut pinned)?;
            device.copy(&pinned, &mut x)?;
            assert_eq!(x.to_vec()?[7..9], [8, 7]);
            Ok::<_, Error>(())
        })?;
        let expected = "upload,fill,step,step,step,copy,copy to host,copy from host,download";
        assert_eq!(outline(&profile).join(","), expected);
        let bytes = Vec::from_iter(profile.spans().map(|span| span.bytes));
        assert_eq!(bytes, [256, 256, 0, 0, 0, 32, 256, 256, 256]);

        let launch = profile.spans().nth(2).unwrap();
        assert_eq!((launch.row.kind, launch.row.count), (Kind::Kernel, 3));
        assert_eq!(launch.blocks, Some(2.into()));
        let (kernel, call) = (launch.row.kernel.as_ref().unwrap(), step(0, 0, 0, &mut x));
        assert_eq!((&*kernel.path, kernel.threads), ("host::common::step", 32));
        assert_eq!(kernel.registers, device.kernel_info(&call)?.registers);
        assert_eq!(kernel.occupancy, device.occupancy(&call, 32, 0)?);

        let table = profile.to_string();
        println!("{table}");
        let lines = Vec::from_iter(table.lines());
        assert!(lines[0].ends_with(&device.info().to_string()), "{table}");
        assert_eq!(lines[1].contains("Registers"), is_gpu(device), "{table}");
        assert_eq!(lines.len(), 2 + profile.rows().len(), "{table}");
        let name_column = lines[1].find("Name").unwrap();
        for (line, row) in lines[2..].iter().zip(profile.rows()) {
            assert_eq!(String::from_iter(line.chars().skip(name_column)), row.name, "{table}");
        }
    }

    fn no_work_is_an_empty_profile(device) {
        let _earlier = device.zeros::<u32>(64)?;
        let profile = device.profile(|| range("nothing", || Ok::<_, Error>(())))?;
        assert!(outline(&profile).is_empty() && profile.ranges().is_empty());
        assert!(profile.total().is_zero() && profile.to_string().starts_with("No work on "));
        assert!(trace(&profile).iter().all(|event| event.ph == "M"));
    }

    fn instances_and_block_sizes_have_rows_of_their_own(device) {
        let mut x = device.zeros::<u32>(1)?;
        let mut work = || {
            for grid in [one(), one(), Grid::new(1, 1).with_shared(64)] {
                device.launch(grid, apply(|x| x + 1, &mut x))?;
            }
            device.launch(one(), apply(|x| x * 2, &mut x))?;
            device.launch(one(), tagged::<u8, 'a'>(&mut x))?;
            device.launch(one(), tagged::<Option<(u8, Duration)>, 'a'>(&mut x))?;
            [1, 32].iter().try_for_each(|&n| device.launch(Grid::new(1, n), step(0, 1, 0, &mut x)))
        };
        work()?;
        let profile = device.profile(work)?;
        let apply = "apply<instances_and_block_sizes_have_rows_of_their_own::{{closure}}::{{closure}}>";
        let (second, option) = (format!("{apply} #2"), "tagged<Option<(u8, Duration)>, 'a'>");
        let expected = [
            (apply, 1), (apply, 2), (&second, 1), ("step", 1), ("step", 1), (option, 1),
            ("tagged<u8, 'a'>", 1),
        ];
        assert_eq!(counts(profile.rows()), expected);
        let kernels = Vec::from_iter(profile.spans().map(|it| it.row.kernel.as_ref().unwrap()));
        assert_eq!(kernels[2].shared_memory, kernels[1].shared_memory + 64);
        assert_eq!(kernels[4].path, "host::profiles::tagged<u8, 'a'>");
        assert_eq!([kernels[6].threads, kernels[7].threads], [1, 32]);
    }

    fn the_checked_version_has_a_row_of_its_own(device) {
        let (x, mut y) = (device.zeros::<u32>(64)?, device.zeros::<u32>(64)?);
        let has_code = device.kernel_info(&copy_prefix(0, &x, &mut y))?.ptx.is_some();
        let profile = device.profile(|| {
            device.launch(64, copy_prefix(64, &x, &mut y))?;
            device.launch(64, copy_prefix(65, &x, &mut y))?;
            assert_eq!(tag_of(device.synchronize()), 64);
            Ok::<_, Error>(())
        })?;
        let kernels = profile.spans().filter_map(|span| span.row.kernel.as_ref());
        assert_eq!(Vec::from_iter(kernels.map(|kernel| kernel.is_checked)), [false, has_code]);
        assert_eq!(profile.to_string().contains("copy_prefix (checked)"), has_code);
    }

    fn a_replay_shows_its_nodes_and_their_ranges(device) {
        warm_up(device)?;
        let (mut x, mut y) = (device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        let inner = device.record(|it| range("inner", || it.launch(one(), step(0, 2, 1, &mut x))))?;
        let graph = device.record(|stream| {
            range("empty", || range("also empty", || {}));
            range("outer", || stream.replay(&inner).and_then(|()| stream.copy(&x, &mut y)))?;
            stream.launch(one(), add(0, 1, &y, &mut x))
        })?;
        assert!(format!("{graph:?}").starts_with("Graph(3 steps"));
        device.replay(&graph)?;
        let profile = device.profile(|| (0..2).try_for_each(|_| device.replay(&graph)))?;
        device.replay(&graph)?;
        assert_eq!(x.to_vec()?, [30]);
        let once = ["replay", ".outer", "..inner", "...step", "..copy", ".add"];
        assert_eq!(outline(&profile), once.repeat(2));
        assert_eq!(counts(profile.ranges()), [("inner", 2), ("outer", 2), ("replay", 2)]);
        let replays = profile.ranges().iter().find(|row| row.kind == Kind::Replay).unwrap();
        assert_eq!(replays.time, profile.total());
    }

    fn a_long_graph_keeps_its_order_and_nesting(device) {
        warm_up(device)?;
        let mut x = device.zeros::<u32>(1)?;
        let graph = device.record(|stream| {
            (0..700).try_for_each(|i| range(i % 7, || {
                stream.launch(one(), step(0, 3, i, &mut x))?;
                stream.launch(one(), step(0, 1, 1, &mut x))
            }))
        })?;
        let profile = device.profile(|| device.replay(&graph))?;
        let each = (0..700).flat_map(|i| [format!(".{}", i % 7), "..step".into(), "..step".into()]);
        assert_eq!(outline(&profile)[1..], Vec::from_iter(each));
        assert_eq!(x.to_vec()?, [(0..700).fold(0_u32, |x, i| x.wrapping_mul(3).wrapping_add(i + 1))]);
    }

    fn a_range_inside_its_namesake_counts_time_once(device) {
        let mut x = device.zeros::<u32>(1)?;
        let profile = device.profile(|| range("a", || range("a", || device.fill(&mut x, 1))))?;
        assert_eq!(outline(&profile), ["a", ".a", "..fill"]);
        let [row] = profile.ranges() else { panic!("{profile}") };
        assert_eq!((row.count, row.time), (2, profile.total()));
    }

    fn a_profiled_launch_sees_a_constants_new_value(device) {
        let (mut x, factor) = (device.filled(1, 1)?, FACTOR.on(device)?);
        let profile = device.profile(|| {
            [3, 5].iter().try_for_each(|value| {
                factor.write(value)?;
                device.launch(one(), multiply(&mut x))
            })
        })?;
        assert_eq!(x.to_vec()?, [15]);
        assert!(counts(profile.rows()).contains(&("multiply", 2)), "{profile}");
    }

    fn the_devices_other_streams_count_and_other_devices_do_not(device) {
        warm_up(device)?;
        let (mut x, mut y) = (device.zeros::<u32>(64)?, device.zeros::<u32>(64)?);
        let (other, elsewhere) = (device.stream()?, Device::simulator());
        let profile = device.profile(|| range("all", || {
            other.launch(64, step(delay(device), 1, 1, &mut x))?;
            elsewhere.replay(&elsewhere.record(|it| it.zeros::<u8>(1).map(drop))?)?;
            device.launch(64, add(0, 1, &x, &mut y))?;
            device.stream()?.fill(&mut y, 0)
        }))?;
        assert_eq!(outline(&profile), ["all", ".step", "all", ".add", "all", ".fill"]);
        assert_eq!(counts(profile.ranges()), [("all", 1)]);
        let work = Vec::from_iter(profile.spans().filter(|span| span.depth == 1));
        assert_eq!(Vec::from_iter(work.iter().map(|span| span.stream)), [1, 0, 2]);
        assert!(work.is_sorted_by(|a, b| a.start <= b.start), "each waits for the last: {work:?}");
    }

    fn each_thread_profiles_its_own_work(device) {
        warm_up(device)?;
        let (mut x, mut y) = (device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        let profile = device.profile(|| std::thread::scope(|scope| {
            let other = scope.spawn(|| {
                device.fill(&mut y, 0)?;
                device.profile(|| (0..50).try_for_each(|_| device.fill(&mut y, 1)))
            });
            (0..50).try_for_each(|_| device.launch(one(), step(0, 1, 1, &mut x)))?;
            assert_eq!(outline(&other.join().unwrap()?), ["fill"; 50]);
            Ok::<_, Error>(())
        }))?;
        assert_eq!(outline(&profile), ["step"; 50]);
    }

    fn an_outer_profile_has_the_inner_ones_work(device) {
        warm_up(device)?;
        let mut x = device.zeros::<u32>(1)?;
        let outer = device.profile(|| range("a", || {
            device.fill(&mut x, 1)?;
            let inner = device.profile(|| range("b", || device.launch(one(), step(0, 1, 1, &mut x))))?;
            assert_eq!(outline(&inner), ["b", ".step"]);
            device.time(|| device.fill(&mut x, 2)).map(drop)
        }))?;
        assert_eq!(outline(&outer), ["a", ".fill", ".b", "..step", ".fill"]);
    }

    fn recorded_work_counts_only_when_it_is_replayed(device) {
        warm_up(device)?;
        let (mut x, other) = (device.zeros::<u32>(1)?, device.stream()?);
        let profile = device.profile(|| {
            let graph = device.record(|stream| {
                for stream in [stream, device] {
                    let result = stream.profile(|| -> Result<(), Error> { unreachable!() });
                    assert_error!(result, Invalid, "can't profile while recording");
                }
                assert_error!(other.fill(&mut x, 1), Invalid, "another stream");
                range("recorded", || device.launch(one(), step(0, 1, 1, &mut x)))
            })?;
            device.launch(one(), step(0, 1, 1, &mut x))?;
            device.replay(&graph)
        })?;
        assert_eq!(outline(&profile), ["step", "replay", ".recorded", "..step"]);
        assert_eq!(x.to_vec()?, [2]);
    }

    fn an_error_or_a_panic_in_the_closure_ends_its_profile_and_ranges(device) {
        warm_up(device)?;
        let mut x = device.zeros::<u32>(1)?;
        let outer = device.profile(|| {
            let failed = device.profile(|| range("fails", || -> kernel_tests::Outcome {
                device.launch(one(), step(0, 1, 1, &mut x))?;
                Err("the program's own".into())
            }));
            assert_eq!(failed.unwrap_err().to_string(), "the program's own");
            let unwound = catch_unwind(AssertUnwindSafe(|| {
                range("panics", || device.profile(|| -> Result<(), Error> {
                    device.launch(one(), step(0, 1, 1, &mut x))?;
                    std::panic::resume_unwind(Box::new(()))
                }))
            }));
            assert!(unwound.is_err());
            device.launch(one(), step(0, 1, 1, &mut x))
        })?;
        assert_eq!(outline(&outer), ["fails", ".step", "panics", ".step", "step"]);
        assert_eq!(x.to_vec()?, [3]);
    }

    fn a_kernels_panic_on_any_stream_is_returned_once(device) {
        let (mut x, other) = (device.zeros::<u32>(1)?, device.stream()?);
        for stream in [device, &other] {
            assert_eq!(tag_of(device.profile(|| launch_failure(stream, 0, 7, &mut x))), 7);
            let graph = stream.record(|it| launch_failure(it, 0, 8, &mut x))?;
            assert_eq!(tag_of(device.profile(|| stream.replay(&graph))), 8);
            assert_eq!(outline(&device.profile(|| stream.fill(&mut x, 0))?), ["fill"]);
        }
    }

    fn work_past_the_last_span_still_counts(device) {
        let mut x = device.zeros::<u32>(1)?;
        let graph = device.record(|it| (0..999).try_for_each(|_| it.fill(&mut x, 1)))?;
        let replays = Profile::MAX_SPANS / 1000 + 8;
        let mut held = Vec::with_capacity(replays);
        let profile = device.profile(|| (0..replays).try_for_each(|_| {
            held.push(crate::overhead::allocated_bytes());
            device.replay(&graph)
        }))?;
        assert_eq!(counts(profile.rows()), [("fill", 999 * replays as u64)]);
        assert_eq!(counts(profile.ranges()), [("replay", replays as u64)]);
        assert_eq!((profile.spans().len(), profile.omitted_spans()), (Profile::MAX_SPANS, 8000));
        assert!(held[replays - 1] - held[replays - 6] < 1 << 18, "{:?}", &held[replays - 6..]);
    }

    fn a_trace_is_json_with_each_name_and_time_intact(device) {
        let (mut x, other) = (device.zeros::<u32>(1)?, device.stream()?);
        let awkward = "\"},{\\ \n\t\0\u{1b} größe \u{2028} 🦀";
        device.launch(one(), tagged::<u8, '"'>(&mut x))?;
        let profile = device.profile(|| range(awkward, || {
            device.launch(one(), tagged::<u8, '"'>(&mut x))?;
            (0..500).try_for_each(|_| other.fill(&mut x, 0))
        }))?;
        assert_eq!(outline(&profile)[..2], [awkward, ".tagged<u8, '\"'>"]);
        assert_eq!(profile.to_string().lines().count(), 6, "{profile}");
        let (spans, tracks): (Vec<_>, Vec<_>) = trace(&profile).into_iter().partition(|it| it.ph == "X");
        assert_eq!(tracks.iter().filter(|event| event.name == "thread_name").count(), 2);
        assert_eq!(spans.len(), profile.spans().len());
        for (event, span) in spans.iter().zip(profile.spans()) {
            assert_eq!((&event.name, event.tid), (&span.row.name, span.stream + 1));
            let read = [event.ts, event.dur].map(|it| Duration::from_nanos((it.unwrap() * 1e3).round() as u64));
            assert_eq!(read, [span.start, span.duration]);
            assert_eq!(event.args.contains_key("occupancy"), span.row.kind == Kind::Kernel);
            assert_eq!(event.args.contains_key("bytes"), span.row.kind == Kind::Memset);
        }
        assert!(profile.write_trace(&mut [0; 10][..]).is_err());
    }
}

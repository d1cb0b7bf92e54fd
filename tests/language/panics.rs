//! A kernel's panic is an error, and the same one on both back ends.

use kernel_runtime::prelude::*;
use kernel_runtime::{Call, Dim3, Error, OutOfBounds, Panic};
use kernel_tests::library::{self, iota};
use kernel_tests::on_both;

#[track_caller]
fn panic_of(device: &Device, grid: Grid, call: impl Call) -> Panic {
    device.launch(grid, call).unwrap();
    match device.synchronize() {
        Err(Error::Panic(panic)) => *panic,
        other => panic!("expected a kernel's panic, not {other:?}"),
    }
}

/// Each row is an expression that panics when `n` is 7, on a line of its own, and its message.
macro_rules! failures {
    ($n:ident, $data:ident; $($line:expr, $failure:expr => $message:expr;)*) => {
        #[kernel]
        fn fail(row: u32, $n: usize, $data: &[i32], sink: &[Slot<u64>]) {
            $(if row == $line {
                sink[0].set($failure as u64);
            })*
        }
        const FAILURES: &[(u32, &str)] = &[$(($line, $message)),*];
    };
}

// The rows name their own lines, because `line!()` would give the macro's.
const FIRST: u32 = line!() + 2;
failures! { n, data;
    FIRST, data[n] => "index out of bounds: the len is 3 but the index is 7";
    FIRST + 1, 5 / (n - 7) => "attempt to divide by zero";
    FIRST + 2, data[0] % (data[1] - 2) => "attempt to calculate the remainder with overflow";
    FIRST + 3, *data.get(n).unwrap() => "called `Option::unwrap()` on a `None` value";
    FIRST + 4, *data.get(n).expect("no 100% of it") => "no 100% of it";
    FIRST + 5, data.binary_search(&9).unwrap() => "called `Result::unwrap()` on an `Err` value: 3";
    FIRST + 6, u8::try_from(n * 99).expect("a byte") => "a byte: TryFromIntError(())";
    FIRST + 7, data[1..n].len() => "range end index 7 out of range for slice of length 3";
    FIRST + 8, data.split_at(n).0.len() => "mid > len";
    FIRST + 9, data.chunks(n - 7).count() => "chunk size must be non-zero";
    FIRST + 10, n.strict_sub(8) => "attempt to subtract with overflow";
    FIRST + 11, (0..9).step_by(n - 7).count() => "assertion failed: step != 0";
    FIRST + 12, (n - 7).ilog2() => "argument of integer logarithm must be positive";
    FIRST + 13, { assert!(n < 5); 0 } => "assertion failed: n < 5";
    FIRST + 14, { assert!(n < 5, "n = {n:03}, {:.2} {data:?}", n as f32 / 3.0); 0 } => "n = 007, 2.33 [-2147483648, 1, 2]";
    FIRST + 15, { assert_eq!(n, 8); 0 } => "assertion `left == right` failed\n  left: 7\n right: 8";
    FIRST + 16, { assert_ne!([data[1]; 2], [1, 1], "at {n}"); 0 } => "assertion `left != right` failed: at 7\n  left: [1, 1]\n right: [1, 1]";
    FIRST + 17, if n == 7 { panic!("{}", ["even", "odd"][n % 2]) } else { 0 } => "odd";
    FIRST + 18, if n == 7 { unreachable!("{}", 'é') } else { 0 } => "internal error: entered unreachable code: é";
}

#[kernel]
fn add_up(data: &[i32], sink: &[Slot<i32>]) {
    sink[0].set(data[0] + data[1]);
    sink[1].set(data.iter().sum());
}
const ADD_UP: u32 = line!() - 3;

fn outer(n: u32) -> u32 {
    inner(n) + 1
}

#[inline(never)]
fn inner(n: u32) -> u32 {
    assert!(n != 5, "two calls deep, with {n}");
    n
}
const INNER: u32 = line!() - 3;

#[kernel]
fn deep(sink: &[Slot<u32>]) {
    sink[thread::global_index()].set(outer(thread::idx().x));
}

#[kernel]
fn in_library(n: u32, sink: &[Slot<u32>]) {
    sink[0].set(library::refuse_odd(n));
}

#[kernel]
fn index_then_wait(data: &[u32], output: &[Slot<u32>]) {
    let t = thread::idx().x as usize;
    let value = data[t];
    block::sync();
    output[t].set(warp::shuffle_xor(value, 1));
}

#[kernel]
fn divide_then_wait(divisor: u32, output: &[Slot<u32>]) {
    let tile = shared![u32; 256];
    let t = thread::idx().x as usize;
    let mut value = t as u32;
    if t % 3 == 1 {
        // Slow enough that other warps would pass a broken barrier.
        value = (0..200).fold(value, |value, _| std::hint::black_box(value * 2) / divisor);
    }
    tile[t].set(value);
    block::sync();
    output[t].set(tile[255 - t].get());
}

#[kernel]
fn all_fail(only: Option<(Dim3, Dim3)>) {
    let (thread, block) = (thread::idx(), block::idx());
    if only.is_none_or(|only| only == (thread, block)) {
        panic!(
            "({}, {}, {}) ({}, {}, {})",
            thread.x, thread.y, thread.z, block.x, block.y, block.z
        );
    }
}

#[kernel]
fn copy_four(input: &[u32], output: &[Slot<u32>]) {
    for i in 0..4 {
        output[i].set(input[i]);
    }
}

#[kernel]
fn fail_at_length(data: &[u16]) {
    panic!("{data:?} and the end");
}

on_both! {
    fn each_kind_has_its_message_and_line(device) {
        let (data, mut sink) = (device.upload(&[i32::MIN, 1, 2])?, device.zeros(1)?);
        for &(line, message) in FAILURES {
            let panic = panic_of(device, Grid::new(1, 1), fail(line, 7, &data, &mut sink));
            // Only the simulator can run another type's `Debug`.
            let shown = panic.message.replace("<TryFromIntError>", "TryFromIntError(())");
            assert_eq!((&*shown, &*panic.file, panic.line), (message, file!(), line));
            assert_eq!(panic.kernel, "fail");
        }
    }

    fn overflow_follows_the_profile(device) {
        let mut sink = device.zeros(2)?;
        for (data, line) in [([i32::MAX, 1, 0], ADD_UP), ([i32::MAX, 0, 1], ADD_UP + 1)] {
            let data = device.upload(&data)?;
            if cfg!(debug_assertions) {
                let panic = panic_of(device, Grid::new(1, 1), add_up(&data, &mut sink));
                assert_eq!((&*panic.message, panic.line), ("attempt to add with overflow", line));
            } else {
                device.launch(Grid::new(1, 1), add_up(&data, &mut sink))?;
                assert_eq!(sink.to_vec()?[1], i32::MIN);
            }
        }
    }

    fn a_helper_names_its_own_line(device) {
        let mut sink = device.zeros(8)?;
        let panic = panic_of(device, Grid::new(1, 8), deep(&mut sink));
        assert_eq!((&*panic.message, panic.line, panic.thread.x), ("two calls deep, with 5", INNER, 5));

        let panic = panic_of(device, Grid::new(1, 1), in_library(3, &mut sink));
        assert_eq!((&*panic.message, panic.line), ("3 is odd", library::refuse_odd(0)));
        assert!(panic.file.ends_with("library.rs"), "{panic}");
    }

    fn a_bad_index_ahead_of_a_barrier_hangs_nothing(device) {
        let (data, mut output) = (device.zeros(16)?, device.zeros(256)?);
        for threads in [32, 256] {
            let panic = panic_of(device, Grid::new(1, threads), index_then_wait(&data, &mut output));
            let index = panic.thread.x as usize;
            assert_eq!(panic.out_of_bounds, Some(OutOfBounds { index, len: 16 }), "{panic}");
        }
        device.launch(256, iota(&mut output))?;
        assert!(output.to_vec()?.into_iter().eq(0..256));
    }

    fn a_check_that_passes_leaves_the_barrier_whole(device) {
        let mut output = device.zeros(256)?;
        device.launch(Grid::new(1, 256), divide_then_wait(2, &mut output))?;
        assert!(output.to_vec()?.into_iter().eq((0..256).rev()));
    }

    fn the_record_is_one_threads(device) {
        let grid = Grid::new((5, 4, 3), (8, 4, 2));
        let chosen = (Dim3::new(7, 2, 1), Dim3::new(4, 3, 2));
        let panic = panic_of(device, grid, all_fail(Some(chosen)));
        assert_eq!((panic.thread, panic.block), chosen);
        for _ in 0..20 {
            let panic = panic_of(device, grid, all_fail(None));
            assert_eq!(panic.message, format!("{} {}", panic.thread, panic.block));
        }
    }

    fn kernels_behind_a_panic_do_nothing(device) {
        let mut output = device.upload(&[9; 64])?;
        device.launch(64, all_fail(None))?;
        device.launch(64, iota(&mut output))?;
        device.launch(Grid::new(1, 64), deep(&mut output))?;
        assert!(matches!(device.synchronize(), Err(Error::Panic(panic)) if panic.kernel == "all_fail"));
        assert_eq!(output.to_vec()?, [9; 64]);
    }

    fn checks_that_are_tested_together_still_fail_in_order(device) {
        let (input, mut output) = (device.upload(&[5, 6])?, device.zeros(3)?);
        let code = crate::ptx(device, &copy_four(&input, &mut output));
        let passing_side = |code: &str| code.matches("ld.global.nc.b32").count() == 4 && code.matches("st.global").count() == 4;
        assert!(code.split("bra").any(passing_side), "{code}");

        let panic = panic_of(device, Grid::new(1, 1), copy_four(&input, &mut output));
        assert_eq!(panic.out_of_bounds, Some(OutOfBounds { index: 2, len: 2 }));
        assert_eq!(output.to_vec()?, [5, 6, 0]);
    }

    fn a_long_message_keeps_both_ends(device) {
        let data = device.upload(&(0..10_000).collect::<Vec<_>>())?;
        let message = panic_of(device, Grid::new(1, 1), fail_at_length(&data)).message;
        assert!(message.starts_with("[0, 1, 2, ") && message.contains(", 2000, "), "{message}");
        assert!(message.ends_with("] and the end"), "{message}");
    }
}

//! `println!`, `eprintln!` and `dbg!`. Each test runs itself again, to read what it prints.

use half::f16;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both, on_gpu};
use std::process::Command;

const CHILD: &str = "KERNEL_TEST_CHILD";
const FENCE: &str = "~~~\n";

/// In the parent, the stdout and stderr of `print` in a child. In the child, nothing.
fn printed(print: impl FnOnce() -> Outcome) -> Option<(String, String)> {
    if std::env::var_os(CHILD).is_some() {
        print!("{FENCE}");
        eprint!("{FENCE}");
        print().unwrap();
        print!("{FENCE}");
        eprint!("{FENCE}");
        return None;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(CHILD, "1");
    let output = child.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{out}{err}");
    let [out, err] = [out, err].map(|text| text.split(FENCE).nth(1).unwrap().to_owned());
    Some((out, err))
}

/// Gives each format to `$print`: to `println!` in a kernel, and to `format!` on the host.
macro_rules! formats {
    ($print:ident, $n:expr, $x:expr, $data:expr) => {{
        let (n, x, data): (i32, f64, &[f32]) = ($n, $x, $data);
        let (width, word) = (data.len() + 5, ["één", "two"][data.len() % 2]);
        let letter = char::from(b'a' + data.len() as u8);
        [
            $print!("100% plain, %d %s {{}}"),
            $print!(
                "{n} {n:+} {n:>6}|{n:<6}|{n:*^7}|{n:06} {n:#x} {n:X} {:#010b} {n:o} {n:e}",
                n as u8
            ),
            $print!("{} {} {} {}", n as i8, n as u16, i64::from(n) << 40, n as usize),
            $print!("{} {:x}", i128::from(n) << 100, n as u128),
            $print!("{x} {x:?} {x:.3} {x:+010.2} {x:e} {:E} {} {:?}", x as f32, x / 0.0, -x * 0.0),
            $print!("{x:width$.*}|{n:>0$}|", data.len(), width = width),
            $print!("{} {:>7?} {letter} {letter:?} {letter:-<3}", n < 0, n > 0),
            $print!("{word} {word:?} {word:>6}|{word:.2}|{:_^9}", "literal"),
            $print!("{data:?} {:.1?} {:?}", &data[1..], &data[..0]),
            $print!("{:02x?} {:?} {:?}", n.to_le_bytes(), [[n, 1], [2, 3]], [word, "b"]),
            $print!("{:?} {:#?}", [n as u16; 40], [letter; 2]),
            $print!("{} {} {:.2}", &&n, format_args!("<{n:4}>"), f16::from_f64(x)),
            $print!(
                "{} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} \
                 {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {}",
                n,
                n + 1,
                n + 2,
                n + 3,
                n + 4,
                n + 5,
                n + 6,
                n + 7,
                n + 8,
                n + 9,
                x,
                x + 1.0,
                x + 2.0,
                x + 3.0,
                x + 4.0,
                x + 5.0,
                x + 6.0,
                x + 7.0,
                x + 8.0,
                x + 9.0,
                n as u8,
                n as i8,
                n as u16,
                n as i16,
                n as u32,
                n as i64,
                n as u64,
                n as u128,
                letter,
                word,
                data[0],
                data[1],
                data[2],
                n * 2,
                n * 3,
                n * 4,
                n * 5,
                n * 6,
                n * 7,
                n * 8,
            ),
        ]
    }};
}

#[kernel]
fn print_formats(n: i32, x: f64, data: &[f32]) {
    formats!(println, n, x, data);
}

#[inline(never)]
fn helper(n: u32) -> u32 {
    eprintln!("warning {n}");
    dbg!(n * 2) + 1
}
const DBG: u32 = line!() - 2;

#[kernel]
fn print_in_helper(n: u32) {
    print!("no end, ");
    println!("{}", helper(n));
}

#[kernel]
fn print_index(text: [u8; 5]) {
    let i = thread::global_index();
    println!("thread {i} says {} {i}", str::from_utf8(&text[i % 5..]).unwrap());
}

#[kernel]
fn print_then_fail(n: u32) {
    println!("before {n}");
    assert_eq!(n, 0);
}

on_both! {
    fn specifiers_act_as_on_the_host(device) {
        let (n, x, data) = (-42, 1234.5678, [0.1, -2.0, 3e10]);
        let print = || {
            device.launch(Grid::new(1, 1), print_formats(n, x, &device.upload(&data)?))?;
            Ok(device.synchronize()?)
        };
        if let Some((out, _)) = printed(print) {
            assert_eq!(out, formats!(format, n, x, &data).join("\n") + "\n");
        }
    }

    fn helpers_print_to_both_streams(device) {
        let print = || {
            device.launch(Grid::new(1, 1), print_in_helper(4))?;
            Ok(device.synchronize()?)
        };
        if let Some((out, err)) = printed(print) {
            assert_eq!(out, "no end, 9\n");
            assert_eq!(err, format!("warning 4\n[{}:{DBG}:5] n * 2 = 8\n", file!()));
        }
    }

    fn lines_come_whole(device) {
        let print = || {
            device.launch(Grid::new(8, 128), print_index(*b"hello"))?;
            Ok(device.synchronize()?)
        };
        if let Some((out, _)) = printed(print) {
            let mut expected: Vec<_> = (0..1024).map(|i| format!("thread {i} says {} {i}", &"hello"[i % 5..])).collect();
            let mut lines: Vec<_> = out.lines().collect();
            expected.sort();
            lines.sort_unstable();
            assert_eq!(lines, expected);
        }
    }

    fn a_panic_loses_no_line(device) {
        let print = || {
            device.launch(Grid::new(1, 1), print_then_fail(3))?;
            assert!(device.synchronize().is_err());
            Ok(())
        };
        if let Some((out, _)) = printed(print) {
            assert_eq!(out, "before 3\n");
        }
    }
}

on_gpu! {
    fn a_full_buffer_counts_what_it_drops(device) {
        let print = || {
            device.set_print_buffer(1000)?;
            device.launch(Grid::new(4, 100), print_index(*b"hello"))?;
            Ok(device.synchronize()?)
        };
        if let Some((out, err)) = printed(print) {
            let kept = out.lines().count();
            assert!(kept > 0 && out.lines().all(|line| line.starts_with("thread ")), "{out}");
            assert!(err.contains(&format!(" {} lines were dropped", 400 - kept)), "{kept}: {err}");
        }
    }
}

//! CUDA C++ and CuPy call Rust.

use crate::common::Rgb;
use kernel_runtime::interop::Exports;
use kernel_runtime::{Exclusive, cuda_exports, export_cuda, f16, prelude::*};
use kernel_tests::{Outcome, on_both, on_gpu, skip};
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

pub const EXPORTS: Exports = cuda_exports!();

#[derive(Clone, Copy)]
#[repr(i8)]
enum Blend {
    Darken = -1,
    Keep,
}

#[repr(C)]
struct Style {
    gain: f32,
    blend: Blend,
    class: [u16; 2],
}

#[repr(C)]
struct Node {
    next: *const Node,
    weight: f64,
}

#[repr(C, align(32))]
struct Wide([f64; 4]);

#[repr(transparent)]
struct Meters(f32);

/// Ends no comment: */ int oops; /* and continues no line: \
#[export_cuda("rust_blend")]
fn blend(color: Rgb, style: Style, new: i8) -> Rgb {
    let channel = |value: u8| ((f32::from(value) * style.gain) as u8).wrapping_add_signed(new);
    match style.blend {
        Blend::Darken => Rgb {
            r: channel(color.r),
            g: channel(color.g),
            b: (style.class[0] + style.class[1]) as u8,
        },
        Blend::Keep => color,
    }
}

#[export_cuda]
fn pick(values: &[i16], index: usize) -> i16 {
    values[index]
}
const PICK: u32 = line!() - 2;

#[export_cuda]
fn double_all(values: &mut [i16]) -> usize {
    values.iter_mut().map(|value| *value *= 2).count()
}

#[export_cuda]
unsafe fn total(first: Option<&Node>) -> f64 {
    // SAFETY: each `next` is null or a node.
    std::iter::successors(first, |node| unsafe { node.next.as_ref() }).map(|node| node.weight).sum()
}

#[export_cuda(fma)]
fn spread(near: f16, far: Meters) -> Vector4<f32> {
    Vector4::new(near.to_f32(), 0.0, 0.0, far.0)
}

#[export_cuda]
fn report(count: i16, share: f32, done: bool) {
    let text = "text";
    println!("100% of {count}: {share:.1e} {share:5.2} {done} {text}");
}

#[kernel(export = "rust_mirror", max_threads = 64)]
fn mirror(color: Rgb, factor: i16, x: &[u32], y: &[Slot<u32>]) {
    let (tile, t) = (shared![u32; 64], thread::idx().x as usize);
    tile[t].set(x[t] * factor as u32);
    block::sync();
    y[t].set(tile[63 - t].get() + u32::from(color.b));
}

#[kernel(export)]
fn clear(output: &mut Exclusive<u32>) {
    if let Some(own) = output.get_mut() {
        *own = 0;
    }
}

#[kernel(export)]
fn swap_blocks(values: &[Slot<u32>]) {
    let other = values[1 - thread::global_index()].get();
    grid::sync();
    values[thread::global_index()].set(other);
}

#[kernel_runtime::link_cuda(source = ".version 8.0\n.target sm_75\n.address_size 64
    .visible .func (.param .b32 r) answer() { st.param.b32 [r], 42; ret; }")]
unsafe extern "C" {
    safe fn answer() -> i32;
}

#[export_cuda]
fn wide_answer(wide: Wide, big: u128) -> Wide {
    Wide([wide.0[3], f64::from(answer()).exp2(), (big >> 100) as f64, 0.0])
}

on_both! {
    fn an_export_is_still_rust(device) {
        let (x, mut y) = (device.upload(&Vec::from_iter(0..64))?, device.zeros(64)?);
        device.launch(Grid::new(1, 64), mirror(Rgb { r: 0, g: 0, b: 7 }, 3, &x, &mut y))?;
        device.launch(32, clear(&mut y.slice_mut(1..)))?;
        assert_eq!(y.to_vec()?[..2], [196, 0]);
        let style = Style { gain: 1.0, blend: Blend::Keep, class: [0; 2] };
        assert_eq!(blend(Rgb { r: 1, g: 2, b: 3 }, style, Blend::Darken as i8).g, 2);
    }
}

#[test]
fn the_header_declares_each_export_and_its_types() {
    for part in [
        "__device__ Rgb rust_blend(Rgb color, Style style, int8_t new_);",
        "__device__ int16_t pick(const int16_t *values, size_t values_len, size_t index);",
        "__device__ double total(const Node *first);",
        "__device__ Vector4_f32 spread(__half near, float far);",
        "rust_mirror(Rgb color, int16_t factor, const uint32_t *x, size_t x_len, uint32_t *y, size_t y_len)",
        "__global__ void clear(uint32_t *output, size_t output_len)",
        "enum class Blend : int8_t {\n    Darken = -1,\n    Keep = 0,\n};",
        "struct alignas(4) Style {\n    float gain;\n    Blend blend;\n    uint16_t class_[2];\n};",
        " * Ends no comment: * / int oops; / * and continues no line: \\\n */",
    ] {
        assert!(EXPORTS.header.contains(part), "no `{part}` in:\n{}", EXPORTS.header);
    }
    assert!(
        EXPORTS.ptx.contains(".visible .entry rust_mirror(") && EXPORTS.ptx.contains(".maxntid 64")
    );
}

/// What a program that must succeed prints, or `None` if it is not installed.
fn run(dir: &Path, program: impl AsRef<Path>, arguments: &str) -> Option<String> {
    let program = program.as_ref();
    let mut command = Command::new(program);
    // NVIDIA's wheels keep the libraries where nvcc does not look.
    command.envs(
        std::env::var_os("CUDA_HOME").map(|home| ("LIBRARY_PATH", Path::new(&home).join("lib"))),
    );
    let output = match command.args(arguments.split_whitespace()).current_dir(dir).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            skip(&format!("{} is not on PATH", program.display()));
            return None;
        }
        output => output.unwrap(),
    };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{} {arguments}:\n{text}", program.display());
    Some(text)
}

/// A folder that has `program`, built by the header's own recipe.
fn build_program(arch: u32) -> Option<tempfile::TempDir> {
    let dir = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("exports.ptx", EXPORTS.ptx),
        ("exports.h", EXPORTS.header),
        ("program.cu", include_str!("cuda/program.cu")),
    ] {
        std::fs::write(dir.path().join(file), text).unwrap();
    }
    let mut log =
        run(dir.path(), "nvcc", &format!("-arch=sm_{arch} -dc exports.ptx -o exports.o"))?;
    log += &run(
        dir.path(),
        "nvcc",
        &format!("-arch=sm_{arch} -rdc=true program.cu exports.o -o program"),
    )?;
    assert_eq!(log, "", "nvcc has no warning");
    Some(dir)
}

#[test]
fn nvcc_links_the_exports_into_a_program() {
    let Some(dir) = build_program(90) else { return };
    let Some(code) = run(dir.path(), "cuobjdump", "-sass -fun rust_mirror program") else { return };
    assert!(
        code.contains("BAR.SYNC"),
        "the kernel is Rust's, and not the header's stand-in:\n{code}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn cupy_launches_an_exported_kernel() -> Outcome {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("exports.ptx"), EXPORTS.ptx)?;
    std::fs::write(dir.path().join("launch.py"), include_str!("raw_module.py"))?;
    let import = Command::new("python3").args(["-c", "import cupy"]).output();
    if !import.is_ok_and(|import| import.status.success()) {
        skip("Python has no CuPy");
        return Ok(());
    }
    let output = run(dir.path(), "python3", "launch.py exports.ptx").ok_or("Python is there")?;
    assert!(output.contains("CuPy agrees"), "{output}");
    Ok(())
}

on_gpu! {
    fn a_program_of_nvccs_runs_the_exports_and_shows_a_panic(device) {
        let Some(dir) = build_program(device.info().arch) else { return Ok(()) };
        let program = |argument| run(dir.path(), dir.path().join("program"), argument).unwrap();
        assert_eq!(program(""), "100% of -7: 1.2e+00  1.25 true text\n0 failures\n");
        let output = program("panic");
        let message = format!("export.rs:{PICK}: index out of bounds: the len is 3 but the index is 5");
        for part in [&message, "pick: block: [0,0,0], thread: [0,0,0]", "cudaErrorAssert"] {
            assert!(output.contains(part), "no `{part}` in:\n{output}");
        }
    }
}

//! Maths in the libraries' kernels, in a build that has no libdevice.

use crate::project::{Project, files, repository};
use std::fs;

const PROGRAM: &str = "
use kernel_algorithms::gemm::{Matrix, gemm_with};
use kernel_array::prelude::*;
use kernel_runtime::{Device, bf16, math};

kernel_runtime::compile_kernels!();

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.7978846 * (x + 0.044715 * x * x * x)).tanh())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto()?;
    let (a, mut c) = (device.upload(&[bf16::ONE])?, device.zeros::<f32>(1)?);
    let (factor, result) = (Matrix::new(&a, 1, 1), Matrix::new(&mut c, 1, 1));
    gemm_with(&device, 1.0, factor, factor.t(), 0.0, result, &a, |x, _, _, _| ACTIVATION)?;
    let ones = Array::from_elem(&device, 1, 1.0_f32)?;
    let zipped = Zip::from(&ones).map_collect(|x| math::with_fast_math(|| gelu(x)))?;
    println!(\"{:.3} {:.3}\", c.to_vec()?[0], zipped.to_vec()?[0]);
    Ok(())
}";

#[test]
fn a_gelu_epilogue_is_small_and_can_ask_for_fast_math() {
    let libraries = ["kernel-algorithms", "kernel-array"];
    let libraries = libraries.map(|name| format!("{name}.path = {:?}\n", repository().join(name)));
    let project = Project::new("gelu", &libraries.concat());
    let build = |activation: &str| {
        _ = fs::remove_dir_all(project.dir.join("dump/gelu"));
        project.write("src/main.rs", &PROGRAM.replace("ACTIVATION", activation));
        assert_eq!(project.stdout("run", &[]), "0.841 0.841\n");
        let dumped = files(&project.dir.join("dump/gelu"));
        ["gemm_persistent", "elementwise"].map(|kernel| {
            let of_kernel = dumped.iter().filter(|path| {
                let name = path.file_name().unwrap().to_string_lossy();
                name.starts_with(kernel) && name.ends_with(".ptx")
            });
            String::from_iter(of_kernel.map(|path| fs::read_to_string(path).unwrap()))
        })
    };
    // It is about 400 kB with libdevice.
    let [gemm, zip] = build("gelu(x)");
    assert!(gemm.len() < 500_000, "the GEMM has {} bytes of PTX", gemm.len());
    assert!(gemm.contains("ex2.approx") && !gemm.contains("tanh.approx") && !gemm.contains(".f64"));
    assert!(zip.contains("tanh.approx") && !zip.contains("ex2.approx"), "{zip}");

    let [gemm, _] = build("math::with_fast_math(|| gelu(x))");
    assert!(gemm.contains("tanh.approx") && !gemm.contains("ex2.approx"));
}

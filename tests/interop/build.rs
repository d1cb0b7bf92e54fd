//! Has nvcc turn `cuda/prebuilt.cu` into each format that a kernel can link or a stream can load.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=cuda/prebuilt.cu");
    if std::env::var_os("CARGO_FEATURE_TOOLKIT").is_none() {
        return;
    }
    let out = std::env::var("OUT_DIR").unwrap();
    let nvcc = |line: &str| {
        let mut nvcc = Command::new("nvcc");
        let status = nvcc.args(line.split(' ')).current_dir(&out).status();
        assert!(status.expect("the feature `toolkit` needs nvcc").success(), "nvcc {line}");
    };
    std::fs::copy("cuda/prebuilt.cu", format!("{out}/prebuilt.cu")).unwrap();
    nvcc("-arch=sm_75 -rdc=true -ptx -lineinfo prebuilt.cu");
    nvcc("-arch=sm_75 -rdc=true -dlto -ltoir prebuilt.cu");
    nvcc("-arch=sm_90 -rdc=true -cubin prebuilt.ptx");
    nvcc("-arch=sm_75 -rdc=true -fatbin prebuilt.ptx");
    nvcc("-arch=sm_90 -cubin prebuilt.ptx -o whole.cubin");
    nvcc("-arch=sm_75 -fatbin prebuilt.ptx -o whole.fatbin");
}

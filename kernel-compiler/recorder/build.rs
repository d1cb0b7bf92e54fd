//! The build script is also the program that stands in for rustc in a replay. It leaves a copy of
//! itself for the library to embed, so a replay needs no shell and no linker.

mod record;
mod shim;

use std::process::ExitCode;
use std::{env, fs, io, path::Path};

fn main() -> io::Result<ExitCode> {
    if env::var_os(record::REPLAY).is_some() {
        return shim::run();
    }
    println!("cargo::rerun-if-changed=recorder");
    let out_dir = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::copy(env::current_exe()?, Path::new(&out_dir).join("shim"))?;
    Ok(ExitCode::SUCCESS)
}

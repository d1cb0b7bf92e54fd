//! The two parts of NVIDIA's toolkit that any build can use, libdevice and ptxas. It needs neither.

use crate::error::{Error, Result};
use crate::settings::{parse_archs, setting};
use crate::util::files::{about, entries};
use crate::util::store;
use kernel_image::Instance;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LIBDEVICE: &str = "libdevice.10.bc";

/// The folders that may hold a toolkit, in order of preference.
pub fn roots() -> Vec<PathBuf> {
    let named = |name| setting(name).map(PathBuf::from);
    let owner = |program: &str| {
        let path = env::var_os("PATH")?;
        let file = env::split_paths(&path)
            .map(|dir| dir.join(format!("{program}{EXE_SUFFIX}")))
            .find(|file| file.is_file())?;
        Some(file.parent()?.parent()?.to_owned())
    };
    let system = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit"];
    let mut roots: Vec<_> =
        [named("CUDA_HOME"), named("CUDA_PATH"), owner("ptxas")].into_iter().flatten().collect();
    roots.extend(system.map(PathBuf::from).into_iter().chain(named("CONDA_PREFIX")));

    let user = named("HOME").map(|home| home.join(".local"));
    for prefix in
        [named("VIRTUAL_ENV"), named("CONDA_PREFIX"), user, owner("python3")].into_iter().flatten()
    {
        for python in entries(&prefix.join("lib")) {
            roots.extend(entries(&python.join("site-packages/nvidia")));
        }
    }
    roots
}

fn libdevice_in(root: &Path) -> Option<PathBuf> {
    let files = ["nvvm/libdevice", "libdevice", ""].map(|dir| root.join(dir).join(LIBDEVICE));
    files.into_iter().find(|file| file.is_file())
}

/// The libdevice to use, or `None` for the portable bodies.
pub fn libdevice() -> Result<Option<PathBuf>> {
    let found = || roots().iter().find_map(|root| libdevice_in(root));
    let value = setting("KERNEL_LIBDEVICE").unwrap_or_default();
    let path = Path::new(&value);
    let required = match value.to_lowercase().as_str() {
        "" | "auto" => return Ok(found()),
        "none" => return Ok(None),
        "required" => found(),
        _ if path.is_file() => Some(path.into()),
        _ => libdevice_in(path),
    };
    required.map(Some).ok_or_else(|| {
        Error::user(format!(
            "KERNEL_LIBDEVICE is `{value}`, but that leads to no {LIBDEVICE}; set it to the file or \
             to a toolkit's folder, or to `none` for the portable maths functions"
        ))
    })
}

/// ptxas, and the architectures that the build wants machine code for.
#[derive(Debug, Hash)]
pub struct Assembler {
    program: PathBuf,
    /// Changes when ptxas does.
    stamp: u64,
    pub archs: Vec<u32>,
}

impl Assembler {
    pub fn requested() -> Result<Option<Self>> {
        let Some(list) = setting("KERNEL_CUBIN") else { return Ok(None) };
        let archs = parse_archs("KERNEL_CUBIN", &list)?;
        let program = roots()
            .iter()
            .map(|root| root.join(format!("bin/ptxas{EXE_SUFFIX}")))
            .find(|file| file.is_file());
        let missing =
            "KERNEL_CUBIN needs ptxas: put it on PATH, or set CUDA_HOME to a toolkit's folder";
        let program = program.ok_or_else(|| Error::environment(missing))?;
        Ok(Some(Self { stamp: store::stamp(&program), program, archs }))
    }

    /// `scratch` is a path for temporary files that no one else uses.
    pub fn assemble(
        &self,
        ptx: &str,
        arch: &str,
        flags: &[&str],
        scratch: &Path,
    ) -> Result<Vec<u8>> {
        let (input, cubin) = (scratch.with_extension("ptx"), scratch.with_extension("cubin"));
        fs::write(&input, ptx).map_err(about(&input))?;
        let mut ptxas = Command::new(&self.program);
        ptxas.arg(format!("-arch={arch}")).args(flags).arg(&input).arg("-o").arg(&cubin);
        let output = ptxas.output().map_err(about(&self.program))?;
        if !output.status.success() {
            return Err(Error::environment(format!(
                "ptxas failed for {arch}:\n{}",
                String::from_utf8_lossy(&output.stderr)
            )));
        }
        fs::read(&cubin).map_err(about(&cubin))
    }

    /// Links a kernel's machine code with the objects that it calls.
    ///
    /// This runs nvlink, because nvJitLink 13.0 succeeds on prototypes that do not match.
    pub fn link(
        &self,
        kernel: &Instance,
        cubin: &[u8],
        arch: &str,
        scratch: &Path,
    ) -> Result<Vec<u8>> {
        let (program, output) = (
            self.program.with_file_name(format!("nvlink{EXE_SUFFIX}")),
            scratch.with_extension("cubin"),
        );
        let mut nvlink = Command::new(&program);
        nvlink.arg(format!("-arch={arch}")).arg("-o").arg(&output);
        let objects = kernel.objects.iter().map(|it| (&*it.name, it.is_fat, &*it.bytes));
        let mut names = Vec::new();
        for (number, (name, is_fat, bytes)) in
            [("Rust", false, cubin)].into_iter().chain(objects).enumerate()
        {
            let file = scratch
                .with_extension(format!("{number}.{}", if is_fat { "fatbin" } else { "cubin" }));
            fs::write(&file, bytes).map_err(about(&file))?;
            nvlink.arg(&file);
            names.push((file.display().to_string(), name));
        }
        let result = nvlink.output().map_err(about(&program))?;
        if result.status.success() {
            return fs::read(&output).map_err(about(&output));
        }
        let log = String::from_utf8_lossy(&result.stderr).trim_end().to_owned();
        let log = names.iter().fold(log, |log, (file, name)| log.replace(file, name));
        let (code, location) = (result.status.code().unwrap_or(-1), &kernel.signature.location);
        Err(Error::user(format!(
            "CUDA error code={code}(NVLINK_ERROR) in nvlink at {location}\n{log}"
        )))
    }
}

//! NVRTC and nvJitLink, which are loaded only for a kernel that calls CUDA C++.

use super::toolkit;
use crate::error::{Error, Result};
use crate::settings::setting;
use crate::util::files::entries;
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

type Handle = *mut c_void;

/// The names of nvJitLink's results, which it has no function for.
const LINK_ERRORS: &str = "UNRECOGNIZED_OPTION MISSING_ARCH INVALID_INPUT PTX_COMPILE NVVM_COMPILE \
    INTERNAL THREADPOOL UNRECOGNIZED_INPUT FINALIZE NULL_INPUT INCOMPATIBLE_OPTIONS \
    INCORRECT_INPUT_TYPE ARCH_MISMATCH OUTDATED_LIBRARY MISSING_FATBIN UNRECOGNIZED_ARCH \
    UNSUPPORTED_ARCH LTO_NOT_ENABLED";

/// `NVJITLINK_INPUT_LTOIR`
const LTO_IR: c_int = 3;

/// The first library in `dir` whose file's name starts with `stem`.
fn library_in(dir: &Path, stem: &str) -> Option<PathBuf> {
    let is_it = |file: &PathBuf| {
        file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(stem))
    };
    entries(dir).into_iter().find(is_it)
}

fn library_under(root: &Path, stem: &str) -> Option<PathBuf> {
    ["lib64", "lib", ""].iter().find_map(|dir| library_in(&root.join(dir), stem))
}

fn installed(stem: &str) -> Option<PathBuf> {
    let mut roots = toolkit::roots();
    roots.extend(std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths));
    roots.push(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into());
    roots.iter().filter(|root| root.is_absolute()).find_map(|root| library_under(root, stem))
}

pub fn nvrtc_path() -> Result<PathBuf> {
    const STEM: &str = "libnvrtc.so";
    let (found, why) = match setting("KERNEL_NVRTC") {
        Some(path) if Path::new(&path).is_file() => return Ok(path.into()),
        Some(path) => (
            library_under(path.as_ref(), STEM),
            format!("KERNEL_NVRTC is `{path}`, which has none"),
        ),
        None => (installed(STEM), "none was found".into()),
    };
    found.ok_or_else(|| {
        Error::environment(format!(
            "compiling CUDA C++ needs NVRTC, and {why}\n\
             install it with `pip install nvidia-cuda-nvrtc` or with the CUDA toolkit, or set \
             KERNEL_NVRTC to its file"
        ))
    })
}

pub fn linker_path() -> Result<PathBuf> {
    installed("libnvJitLink.so").ok_or_else(|| {
        Error::environment(
            "linking LTO-IR needs nvJitLink, and none was found\n\
         install it with `pip install nvidia-nvjitlink` or with the CUDA toolkit",
        )
    })
}

fn open(path: &Path) -> Result<Library> {
    // SAFETY: NVIDIA's libraries have no initialiser with a precondition.
    unsafe { Library::new(path) }
        .map_err(|error| Error::environment(format!("{}: {error}", path.display())))
}

static NVRTC: LazyLock<Result<Library>> = LazyLock::new(|| {
    let path = nvrtc_path()?;
    // NVRTC opens this by name, and the loader does not search a wheel's folder.
    let builtins = path.parent().and_then(|dir| library_in(dir, "libnvrtc-builtins.so"));
    std::mem::forget(builtins.map(|builtins| open(&builtins)).transpose()?);
    open(&path)
});

static LINKER: LazyLock<Result<Library>> = LazyLock::new(|| open(&linker_path()?));

/// Calls a library's function by name. Each argument has the type that the header gives it.
macro_rules! call {
    ($library:expr, $name:expr, $result:ty; $($argument:expr => $ty:ty),*) => {
        $library
            .get::<unsafe extern "C" fn($($ty),*) -> $result>($name.as_bytes())
            .map(|function| function($($argument),*))
            .map_err(|error| Error::environment(format!("`{}` is missing, so the library is too old: {error}", $name)))
    };
}

/// A program of NVRTC's, or a link of nvJitLink's.
struct Session<'a> {
    library: &'static Library,
    handle: Handle,
    /// The functions that give the log and that end the session.
    ends: [&'static str; 2],
    /// The user's file and line.
    location: &'a str,
}

impl Session<'_> {
    /// Turns a result code into an error, in the format of the runtime's driver errors.
    fn check(&self, operation: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let name = if operation.starts_with("nvrtc") {
            // SAFETY: it gives a static C string for any number.
            let name = unsafe {
                CStr::from_ptr(
                    call!(self.library, "nvrtcGetErrorString", *const c_char; code => c_int)?,
                )
            };
            name.to_string_lossy().into_owned()
        } else {
            let name = LINK_ERRORS.split_whitespace().nth(code.unsigned_abs() as usize - 1);
            format!("NVJITLINK_ERROR_{}", name.unwrap_or("UNKNOWN"))
        };
        let log = self.read(self.ends[0]).ok().and_then(Result::ok).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let text =
            format!("CUDA error code={code}({name}) in {operation} at {}\n{log}", self.location);
        // Most often the log is about the user's C++ or options.
        Err(Error::user(text.trim_end_matches(['\0', '\n'])))
    }

    /// What the function `getter` gives, or its code. Its `Size` counterpart gives the size.
    fn read(&self, getter: &str) -> Result<Result<Vec<u8>, c_int>> {
        let (mut size, sizer) = (0, format!("{getter}Size"));
        // SAFETY: both libraries refuse a null handle, and write as many bytes as they announce,
        // or in some releases a terminator more.
        unsafe {
            let code =
                call!(self.library, sizer, c_int; self.handle => Handle, &mut size => *mut usize)?;
            if code != 0 {
                return Ok(Err(code));
            }
            let mut bytes = vec![0; size + 1];
            let code = call!(self.library, getter, c_int; self.handle => Handle, bytes.as_mut_ptr() => *mut u8)?;
            bytes.truncate(size);
            Ok(if code == 0 { Ok(bytes) } else { Err(code) })
        }
    }

    fn output(&self, getter: &str) -> Result<Vec<u8>> {
        self.read(getter)?.or_else(|code| self.check(getter, code).map(|()| Vec::new()))
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is live, and is not used again.
            _ = unsafe {
                call!(self.library, self.ends[1], c_int; &mut self.handle => *mut Handle)
            };
        }
    }
}

fn c_strings<T: AsRef<[u8]>>(texts: &[T]) -> Result<Vec<CString>> {
    let strings = texts.iter().map(|text| CString::new(text.as_ref()));
    strings
        .collect::<Result<_, _>>()
        .map_err(|_| Error::user("C++, a path or an option holds a zero byte"))
}

/// Compiles C++ to PTX, or with `-dlto` among the `options` to LTO-IR.
pub fn compile(name: &str, source: &[u8], options: &[String], location: &str) -> Result<Vec<u8>> {
    let library = NVRTC.as_ref().map_err(Error::clone)?;
    let ends = ["nvrtcGetProgramLog", "nvrtcDestroyProgram"];
    let mut session = Session { library, handle: null_mut(), ends, location };
    let (texts, flags) = (c_strings(&[source, name.as_bytes()])?, c_strings(options)?);
    let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
    // SAFETY: each string has its terminator, and each list its length.
    unsafe {
        let code = call!(
            library, "nvrtcCreateProgram", c_int;
            &mut session.handle => *mut Handle, texts[0].as_ptr() => *const c_char,
            texts[1].as_ptr() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void
        )?;
        session.check("nvrtcCreateProgram", code)?;
        let code = call!(
            library, "nvrtcCompileProgram", c_int;
            session.handle => Handle, flags.len() as c_int => c_int, flags.as_ptr() => *const *const c_char
        )?;
        session.check("nvrtcCompileProgram", code)?;
    }
    session.output(if options.iter().any(|it| it == "-dlto") {
        "nvrtcGetLTOIR"
    } else {
        "nvrtcGetPTX"
    })
}

/// Optimises named pieces of LTO-IR together, to PTX. `arch` is as in `90a`.
pub fn link(inputs: &[(&str, &[u8])], arch: &str, location: &str) -> Result<Vec<u8>> {
    let library = LINKER.as_ref().map_err(Error::clone)?;
    let ends = ["nvJitLinkGetErrorLog", "nvJitLinkDestroy"];
    let mut session = Session { library, handle: null_mut(), ends, location };
    let flags = c_strings(&[&format!("-arch=sm_{arch}"), "-lto", "-ptx"])?;
    let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
    // SAFETY: each string has its terminator, and each list and input its length.
    unsafe {
        let code = call!(
            library, "nvJitLinkCreate", c_int;
            &mut session.handle => *mut Handle, flags.len() as u32 => u32, flags.as_ptr() => *const *const c_char
        )?;
        session.check("nvJitLinkCreate", code)?;
        for &(name, bytes) in inputs {
            let name = c_strings(&[name])?;
            let code = call!(
                library, "nvJitLinkAddData", c_int;
                session.handle => Handle, LTO_IR => c_int, bytes.as_ptr() => *const u8,
                bytes.len() => usize, name[0].as_ptr() => *const c_char
            )?;
            session.check("nvJitLinkAddData", code)?;
        }
        let code = call!(library, "nvJitLinkComplete", c_int; session.handle => Handle)?;
        session.check("nvJitLinkComplete", code)?;
    }
    session.output("nvJitLinkGetLinkedPtx")
}

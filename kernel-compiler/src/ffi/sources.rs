//! What a `#[link_cuda]` block names, and how each becomes something to link.

use super::{list, signature_check};
use crate::cuda::nvidia;
use crate::error::{Error, Result};
use crate::ir::operations;
use crate::llvm::{Memory, Module, Value};
use crate::ptx::{self, Unit};
use kernel_image::Object;
use kernel_image::contract::{ffi, operation};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::hash::{Hash, Hasher};
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

/// A `#[link_cuda]` block.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Block {
    pub sources: Vec<Source>,
    includes: Vec<PathBuf>,
    options: Vec<String>,
    symbols: Vec<String>,
    /// Its file and line.
    pub location: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub name: String,
    /// Where its `#include "..."` looks first.
    dir: PathBuf,
    bytes: Vec<u8>,
}

#[derive(PartialEq)]
enum Format {
    Cpp,
    Ptx,
    LtoIr,
    Cubin,
    Fatbin,
}

impl Source {
    fn format(&self) -> Format {
        match self.bytes[..] {
            [0x7f, b'E', b'L', b'F', ..] => Format::Cubin,
            [0x50, 0xed, 0x55, 0xba, ..] => Format::Fatbin,
            [0xed, b'C', b'N', 0x7f, ..] | [b'B', b'C', 0xc0, 0xde, ..] => Format::LtoIr,
            _ if Unit::is_ptx(&String::from_utf8_lossy(&self.bytes)) => Format::Ptx,
            _ => Format::Cpp,
        }
    }
}

impl Block {
    pub fn read(address: Value) -> Option<Self> {
        let memory = address.pointee()?;
        let strings = |at| list::<&str, _>(&memory, at, Memory::string);
        let file = memory.string(offset_of!(ffi::Link, file))?;
        let location = format!("{file}:{}", memory.u32(offset_of!(ffi::Link, line))?);
        let dir = Path::new(&file).parent()?;
        let source = |memory: &Memory, at: usize| {
            let path = memory.string(at + offset_of!(ffi::Source, path))?;
            let byte = |bytes: &Memory, at: usize| bytes.bytes.get(at).copied();
            let bytes = list::<u8, _>(memory, at + offset_of!(ffi::Source, bytes), byte)?;
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec();
            if path.is_empty() {
                return Some(Source {
                    name: format!("<the source at {location}>"),
                    dir: dir.into(),
                    bytes,
                });
            }
            let path = dir.join(path);
            Some(Source { name: path.display().to_string(), dir: path.parent()?.into(), bytes })
        };
        let options = strings(offset_of!(ffi::Link, options))?;
        Some(Self {
            sources: list::<ffi::Source, _>(&memory, offset_of!(ffi::Link, sources), source)?,
            includes: strings(offset_of!(ffi::Link, includes))?
                .iter()
                .map(|it| dir.join(it.trim()))
                .collect(),
            options: options.iter().map(|option| option.trim().into()).collect(),
            // Declarations under different `cfg`s may share one.
            symbols: Vec::from_iter(BTreeSet::from_iter(strings(offset_of!(ffi::Link, symbols))?)),
            location,
        })
    }

    /// Adds each of the user's headers that the block's C++ may include.
    fn find_headers(&self, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
        let value = |option: &str, flags: [&str; 2]| {
            flags.iter().find_map(|flag| {
                Some(option.strip_prefix(flag)?.trim_start_matches([' ', '=']).to_owned())
            })
        };
        let given = |flags| self.options.iter().filter_map(move |option| value(option, flags));
        let folders =
            self.includes.iter().cloned().chain(given(["-I", "--include-path"]).map(PathBuf::from));
        let folders: Vec<_> = folders.collect();
        let mut pending: Vec<_> =
            given(["-include", "--pre-include"]).map(|name| (PathBuf::new(), name)).collect();
        let sources = self.sources.iter().filter(|source| source.format() == Format::Cpp);
        pending.extend(sources.flat_map(|source| included(&source.dir, &source.bytes)));
        let mut seen = Vec::new();
        while let Some((dir, name)) = pending.pop() {
            let own = self.sources.iter().map(|source| &source.dir);
            for folder in [&dir].into_iter().chain(own).chain(&folders) {
                let Ok(path) = fs::canonicalize(folder.join(&name)) else { continue };
                if let Some(bytes) = (!seen.contains(&path)).then(|| fs::read(&path).ok()).flatten()
                {
                    pending.extend(included(path.parent().unwrap_or(folder), &bytes));
                    seen.push(path.clone());
                    found.insert(path, bytes);
                }
            }
        }
    }

    fn compile(&self, source: &Source, arch: &str) -> Result<Unit> {
        let toolkit =
            nvidia::nvrtc_path()?.ancestors().nth(2).unwrap_or("".as_ref()).join("include");
        let folders = [source.dir.join(".")].into_iter().chain(self.includes.clone());
        let folders = folders.chain([toolkit.join("cccl"), toolkit]);
        let mut options =
            vec![format!("-arch=compute_{arch}"), "-rdc=true".into(), "-device-int128".into()];
        options.extend(
            folders.map(|folder| format!("-I{}", folder.display())).chain(self.options.clone()),
        );
        let text =
            [&source.bytes, &b"\n\n"[..], signature_check::epilogue(&self.symbols).as_bytes()]
                .concat();
        let ptx = nvidia::compile(&source.name, &text, &options, &self.location)?;
        Unit::parse(&source.name, &String::from_utf8_lossy(&ptx))
    }

    /// Optimises the block's LTO-IR together, to PTX.
    fn finish_lto(&self, sources: &[&Source], arch: &str) -> Result<Unit> {
        // The linker keeps only what a kernel reaches.
        let declare = |symbol: &String| format!("extern \"C\" __device__ void {symbol}();\n");
        let take = |symbol: &String| format!("*all++ = (void*){symbol};\n");
        let [declared, taken] =
            [declare, take].map(|line| self.symbols.iter().map(line).collect::<String>());
        let keeper = format!("{declared}__global__ void __rust_keep(void** all) {{\n{taken}}}");
        let options = [format!("-arch=compute_{arch}"), "-rdc=true".into(), "-dlto".into()];
        let keeper = nvidia::compile("<keep>", keeper.as_bytes(), &options, &self.location)?;

        let mut inputs: Vec<_> = sources.iter().map(|it| (&*it.name, &*it.bytes)).collect();
        inputs.push(("<keep>", &keeper));
        let ptx = nvidia::link(&inputs, arch, &self.location)?;
        let mut unit = Unit::parse(&sources[0].name, &String::from_utf8_lossy(&ptx))?;
        for item in
            unit.items.iter_mut().filter(|it| it.is_definition() && self.symbols.contains(&it.name))
        {
            item.linkage = ptx::Linkage::Visible;
        }
        Ok(unit)
    }

    fn prepare(&self, arch: &str) -> Result<Prepared> {
        let (mut prepared, mut lto) = (Prepared::default(), Vec::new());
        for source in &self.sources {
            let Source { name, bytes, .. } = source;
            if source.format() == Format::Cpp && bytes.contains(&0) {
                return Err(Error::user(format!(
                    "{name} is not C++, PTX, LTO-IR, a cubin or a fatbin"
                )));
            }
            match source.format() {
                Format::Cpp => prepared.units.push(self.compile(source, arch)?.adapt()),
                Format::Ptx => {
                    prepared.units.push(Unit::parse(name, &String::from_utf8_lossy(bytes))?.adapt())
                }
                Format::LtoIr => lto.push(source),
                format => prepared.objects.push(Object {
                    name: name.clone(),
                    is_fat: format == Format::Fatbin,
                    bytes: bytes.clone(),
                }),
            }
        }
        if !lto.is_empty() {
            prepared.units.push(self.finish_lto(&lto, arch)?.adapt());
        }
        Ok(prepared)
    }
}

/// What each `#include` of a file in `dir` names, whether or not an `#if` skips it.
fn included(dir: &Path, text: &[u8]) -> Vec<(PathBuf, String)> {
    let name = |line: &str| {
        let rest = line
            .trim_start_matches('\u{feff}')
            .trim()
            .strip_prefix('#')?
            .trim_start()
            .strip_prefix("include")?;
        Some((dir.into(), rest.split(['"', '<', '>']).nth(1)?.into()))
    };
    String::from_utf8_lossy(text).lines().filter_map(name).collect()
}

#[derive(Default)]
pub(super) struct Prepared {
    pub units: Vec<Unit>,
    pub objects: Vec<Object>,
}

type Once = Arc<OnceLock<Result<Arc<Prepared>>>>;

/// What the foreign code of a crate's kernels depends on, and that code once it is compiled.
#[derive(Default)]
pub struct Sources {
    any: bool,
    headers: BTreeMap<PathBuf, Vec<u8>>,
    /// When NVRTC and nvJitLink were installed.
    tools: [Option<SystemTime>; 2],
    prepared: Mutex<HashMap<(Block, String), Once>>,
}

impl Hash for Sources {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.headers, self.tools).hash(hasher);
    }
}

impl Sources {
    /// `program` holds all of the crate's kernels.
    pub fn scan(program: &Module) -> Self {
        let mut addresses: Vec<_> =
            operations::find(program, operation::IMPORT).map(|operands| operands[0]).collect();
        addresses.dedup();
        let mut sources = Self { any: !addresses.is_empty(), ..Self::default() };
        for block in addresses.iter().copied().filter_map(Block::read) {
            block.find_headers(&mut sources.headers);
        }
        if sources.any {
            let installed =
                |path: Result<PathBuf, _>| fs::metadata(path.ok()?).ok()?.modified().ok();
            sources.tools = [nvidia::nvrtc_path(), nvidia::linker_path()].map(installed);
        }
        sources
    }

    /// The user's headers, if there is any foreign code.
    pub fn inputs(&self) -> Option<Vec<String>> {
        self.any.then(|| self.headers.keys().map(|path| path.display().to_string()).collect())
    }

    /// `arch` is as in `90a`.
    pub(super) fn prepare(&self, block: &Block, arch: &str) -> Result<Arc<Prepared>> {
        let key = (block.clone(), arch.into());
        let once =
            self.prepared.lock().expect("no worker panicked").entry(key).or_default().clone();
        once.get_or_init(|| block.prepare(arch).map(Arc::new)).clone()
    }
}

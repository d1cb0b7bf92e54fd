//! Compiles all the kernels of a crate: on all cores, and only those that changed.

use crate::host::toolkit::{self, Assembler};
use crate::host::{about, child, entries};
use crate::kernel::boundary::{export, sources::Sources};
use crate::kernel::{self, Compiled, Settings};
use crate::llvm::Context;
use crate::program::{self, Entry};
use crate::{Diagnostic, Invocation, Outcome};
use kernel_image::{Image, Key};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::{fs, thread};

/// LLVM recurses deeply on long chains of instructions.
const WORKER_STACK: usize = 64 << 20;

struct Finished {
    key: Key,
    cache_file: PathBuf,
    result: Result<Compiled, Vec<Diagnostic>>,
}

pub fn compile(invocation: &Invocation) -> Result<Outcome, String> {
    let dump = toolkit::setting("KERNEL_DUMP");
    let libdevice = match toolkit::libdevice()? {
        Some(path) => Some((path.display().to_string(), fs::read(&path).map_err(about(&path))?)),
        None => None,
    };
    let assembler = Assembler::requested()?;

    let context = Context::new();
    let program = program::build(&context, invocation, libdevice.is_some())?;
    let settings = Settings {
        libdevice,
        portable: program.portable.clone(),
        unresolved: program.unresolved.clone(),
        assembler,
        sources: Sources::survey(program.module()),
        keep_ir: dump.is_some(),
    };

    let cache = invocation.work_dir().join("cache");
    fs::create_dir_all(&cache).map_err(about(&cache))?;
    let mut seed = DefaultHasher::new();
    let compiler = child::library().and_then(|library| fs::metadata(library).ok()?.modified().ok());
    (compiler, &settings).hash(&mut seed);

    let (sender, jobs) = mpsc::channel::<(Entry, Vec<u8>)>();
    let (jobs, finished) = (Mutex::new(jobs), Mutex::new(Vec::new()));
    let next = || jobs.lock().expect("no worker panicked").recv().ok();
    let work = || {
        while let Some((entry, bitcode)) = next() {
            let done = compile_one(&entry, &bitcode, &settings, seed.clone(), &cache);
            finished.lock().expect("no worker panicked").push(done);
        }
    };
    thread::scope(|scope| {
        let workers = thread::available_parallelism().map_or(1, usize::from).min(program.len());
        for _ in 0..workers {
            let builder = thread::Builder::new().stack_size(WORKER_STACK);
            builder.spawn_scoped(scope, work).map_err(about("a thread".as_ref()))?;
        }
        program
            .split(move |entry, bitcode| sender.send((entry, bitcode)).expect("the queue is open"))
    })?;

    let mut finished = finished.into_inner().expect("no worker panicked");
    finished.sort_by_key(|done| done.key);
    let live: HashSet<_> = finished.iter().map(|done| &done.cache_file).collect();
    for stale in entries(&cache).iter().filter(|file| !live.contains(file)) {
        fs::remove_file(stale).map_err(about(stale))?;
    }

    let (mut kernels, mut errors) = (Vec::new(), Vec::new());
    for Finished { key, result, .. } in finished {
        match result {
            Ok(compiled) => kernels.push((key, compiled)),
            Err(faults) => errors.extend(faults),
        }
    }
    // Instances of one kernel tend to fail alike.
    errors.sort_by(|a, b| a.message.cmp(&b.message));
    errors.dedup();
    if let Some(dir) = dump {
        write_dump(&Path::new(&dir).join(invocation.crate_name()), &kernels)?;
    }
    let exports = kernels.iter().filter_map(|(_, it)| Some((&it.instance, it.export.as_ref()?)));
    let exports: Vec<_> = exports.collect();
    let (exported_ptx, header) = export::join(invocation.crate_name(), &exports)?;
    // A test's build has the same name as the crate's own, and may have other exports.
    let is_wanted = !exports.is_empty() && errors.is_empty() && !invocation.is_test();
    if let Some(dir) = toolkit::setting("KERNEL_EXPORT").filter(|_| is_wanted) {
        let stem = Path::new(&dir).join(invocation.crate_name());
        update(&stem.with_extension("ptx"), &exported_ptx)?;
        update(&stem.with_extension("h"), &header)?;
    }
    let encoded: Vec<_> = kernels
        .iter()
        .filter(|(_, kernel)| kernel.export.is_none())
        .map(|(key, kernel)| (*key, kernel_image::encode(&kernel.instance)))
        .collect();
    let image = Image::Compiled(encoded.iter().map(|(key, bytes)| (*key, &bytes[..])).collect());
    let inputs = settings.sources.headers.keys().map(|path| path.display().to_string()).collect();
    Ok(Outcome { image: kernel_image::encode(&image), errors, inputs, exported_ptx, header })
}

/// Leaves a file that has not changed alone, so that `make` does too.
fn update(file: &Path, text: &str) -> Result<(), String> {
    if fs::read(file).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(file, text))
        .map_err(about(file))
}

fn compile_one(
    entry: &Entry,
    bitcode: &[u8],
    settings: &Settings,
    mut hash: DefaultHasher,
    cache: &Path,
) -> Finished {
    (entry, bitcode).hash(&mut hash);
    let cache_file = cache.join(format!("{:016x}", hash.finish()));
    let cached = fs::read(&cache_file).ok().and_then(|bytes| kernel_image::decode(&bytes));
    let result = cached.map(Ok).unwrap_or_else(|| {
        let compiled = kernel::compile(entry, bitcode, settings, &cache_file)?;
        // A cache that can't be written only costs time.
        _ = fs::write(&cache_file, kernel_image::encode(&compiled));
        Ok(compiled)
    });
    Finished { key: entry.key, cache_file, result }
}

/// Writes `NAME.sm_75.ptx` and `NAME.sm_75.ll` for each variant.
fn write_dump(dir: &Path, kernels: &[(Key, Compiled)]) -> Result<(), String> {
    fs::create_dir_all(dir).map_err(about(dir))?;
    let mut taken = HashSet::new();
    for (_, Compiled { instance, ir, .. }) in kernels {
        let numbered = (2..).map(|number| format!("{}-{number}", instance.entry));
        let name = std::iter::once(instance.entry.clone())
            .chain(numbered)
            .find(|name| taken.insert(name.clone()));
        let name = name.expect("the numbers don't end");
        for (variant, ir) in instance.variants.iter().zip(ir) {
            for (extension, text) in [("ptx", &variant.ptx), ("ll", ir)] {
                let arch = kernel_image::arch_name(variant.arch, variant.exact);
                let file = dir.join(format!("{name}.{arch}.{extension}"));
                fs::write(&file, text).map_err(about(&file))?;
            }
        }
    }
    Ok(())
}

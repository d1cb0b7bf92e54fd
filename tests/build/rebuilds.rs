//! What is compiled and embedded only once.

use crate::project::{Project, files};
use crate::workflow::{program, update};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

/// The compiled kernels in a crate's cache, each with the time that it was written.
fn cache(project: &Project, name: &str) -> Vec<(PathBuf, SystemTime)> {
    let mut entries =
        Vec::from_iter(project.work_dirs(name).flat_map(|dir| files(&dir.join("cache"))));
    entries.sort();
    entries
        .into_iter()
        .map(|file| (file.clone(), file.metadata().unwrap().modified().unwrap()))
        .collect()
}

fn binary(project: &Project, name: &str) -> Vec<u8> {
    fs::read(project.target().join("debug").join(name)).unwrap()
}

#[test]
fn an_edit_of_the_host_compiles_no_kernel_and_moves_its_lines() {
    let project = Project::new("moving", "");
    // The simulator takes the line of a panic inside the standard library from the compiled kernel.
    let kernel = update("(x as i32 * 1000).pow(9) as f32");
    project.write("src/main.rs", &program(&kernel, "update(&mut data)"));
    let panics_at = |line: u32| {
        let errors = project.errors("run", &[]);
        assert!(
            errors.contains(&format!("kernel `update` panicked at src/main.rs:{line},")),
            "{errors}"
        );
    };
    panics_at(5);
    let compiled = cache(&project, "moving");
    assert_eq!(compiled.len(), 1);

    project.edit("src/main.rs", "use kernel", "\n\nuse kernel");
    panics_at(7);
    project.edit("src/main.rs", "#[kernel]", "fn unused() -> Vec<u8> { vec![1] }\n#[kernel]");
    project.edit("src/main.rs", "let device", "let _ = (|| unused())(); let device");
    project.edit("src/main.rs", "slot.set", "\nslot.set");
    panics_at(9);
    assert_eq!(cache(&project, "moving"), compiled);
}

#[test]
fn a_kernel_that_reads_its_line_is_compiled_again() {
    let project = Project::new("lined", "");
    project.write("src/main.rs", &program(&update("x * line!() as f32"), "update(&mut data)"));
    for line in [5.0, 6.0] {
        project.stdout("build", &[]);
        assert!(project.has("lined/update", line));
        project.edit("src/main.rs", "use kernel", "\nuse kernel");
    }
    project.edit("src/main.rs", "line!()", "std::panic::Location::caller().line()");
    for line in [7, 8] {
        project.stdout("build", &[]);
        let ir = fs::read_to_string(project.dir.join("dump/lined/update.sm_75.ll")).unwrap();
        assert!(ir.contains(&format!("\\00\\0{line}\\00\\00\\00")), "{ir}");
        project.edit("src/main.rs", "use kernel", "\nuse kernel");
    }
}

#[test]
fn identical_kernels_are_compiled_and_embedded_once() {
    let project = Project::new("twins", "");
    let items = "#[kernel] fn apply(data: &[Slot<f32>], f: impl Fn(f32) -> f32) {
        let slot = &data[thread::global_index()];
        slot.set(f(slot.get()));
    }";
    let closure = "apply(&mut data, |x| (x as i32).pow(9) as f32 * 1234.5)";
    let call = format!("{{ device.launch(Grid::new(1, 1), {closure})?;\n {closure} }}");
    project.write("src/main.rs", &program(items, &call));
    // Only the second launch overflows, and its line is its own.
    let errors = project.errors("run", &[]);
    assert!(errors.contains("panicked at src/main.rs:10,"), "{errors}");

    assert!(
        project.has("twins/apply_closure", 1234.5) && project.has("twins/apply_closure-2", 1234.5)
    );
    assert_eq!(cache(&project, "twins").len(), 1);
    assert_eq!(binary(&project, "twins").windows(10).filter(|it| it == b"0f449A5000").count(), 1);
}

#[test]
fn a_table_is_embedded_once_at_its_own_size() {
    let project = Project::new("tables", "");
    let bytes = Vec::from_iter((0..1_u32 << 20).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 24) as u8));
    fs::write(project.dir.join("table"), &bytes).unwrap();
    let kernel = |n| {
        update(&format!("f32::from(TABLE[x as usize]) + {n}.5"))
            .replace("update", &format!("update{n}"))
    };
    let items = format!(
        "static TABLE: &[u8] = include_bytes!(\"../table\"); {}",
        String::from_iter((0..10).map(kernel))
    );
    project.write("src/main.rs", &program(&items, "update0(&mut data)"));
    let size = |archs| {
        project.stdout("build", &[("KERNEL_ARCH", archs)]);
        binary(&project, "tables").len()
    };
    let added = size("") - size("sim");
    assert!((bytes.len()..bytes.len() * 11 / 10).contains(&added), "{added} bytes");
}

//! The GPU's code comes from the same program as the host's, or the build fails.

use crate::project::Project;
use crate::workflow::{program, update};

/// A crate with macros that give another expansion, or none, in the compiler's own runs of rustc.
fn project(name: &str, expression: &str) -> Project {
    let project = Project::new(name, "fickle.path = 'fickle'\nfar.path = 'far'");
    project.write("fickle/Cargo.toml", &format!("[package]\nname = 'fickle'\nversion = '0.0.0-{}'\nedition = '2021'\n[lib]\nproc-macro = true", name.replace('_', "-")));
    project.write(
        "fickle/src/lib.rs",
        r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn seconds(_: TokenStream) -> TokenStream {
            format!("{}.0", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() % 1000).parse().unwrap()
        }
        #[proc_macro] pub fn second_run(input: TokenStream) -> TokenStream {
            match (std::env::var("KERNEL_NESTED_BUILD").is_ok(), &*input.to_string()) {
                (true, "dies") => std::process::abort(),
                (true, _) => "compile_error!(\"only the second run\")".parse().unwrap(),
                _ => "1.0".parse().unwrap(),
            }
        }"#,
    );
    project.write("far/Cargo.toml", &format!("[package]\nname = 'far'\nversion = '0.0.0-{}'\nedition = '2021'\n[dependencies]\nfickle.path = '../fickle'", name.replace('_', "-")));
    project.write(
        "far/src/lib.rs",
        "pub fn stamp() -> f32 { fickle::seconds!() }\npub fn steady() -> f32 { 7.0 }",
    );
    project.write("src/main.rs", &program(&update(expression), "update(&mut data)"));
    project
}

#[test]
fn a_second_rustc_that_fails_fails_the_build() {
    let project = project("second_run", "x + fickle::second_run!(dies)");
    // Cargo must not keep the first attempt.
    for _ in 0..2 {
        let errors = project.errors("build", &[]);
        assert!(errors.contains("compiles `second_run` for the GPU failed (signal"), "{errors}");
    }
    project.edit("src/main.rs", "dies", "objects");
    let errors = project.errors("build", &[]);
    assert!(
        errors.contains("for the GPU failed") && errors.contains("only the second run"),
        "{errors}"
    );

    // The user's own error is reported once, and alone.
    project.edit("src/main.rs", "fickle::second_run!(objects)", "true");
    let errors = project.errors("build", &[]);
    assert!(errors.matches("error[").count() == 1 && !errors.contains("for the GPU"), "{errors}");
}

#[test]
fn a_macro_that_varies_is_refused_only_where_a_kernel_uses_it() {
    let project = project("varying", "x + fickle::seconds!()");
    for (from, to, owner) in
        [("x", "x", "`varying`"), ("fickle::seconds!()", "far::stamp()", "`far`")]
    {
        project.edit("src/main.rs", from, to);
        let errors = project.errors("build", &[]);
        assert!(
            errors.contains(&format!("kernel `update` uses code that a macro in {owner}")),
            "{errors}"
        );
    }
    project.edit("src/main.rs", "far::stamp()", "far::steady()");
    project.edit("src/main.rs", "let call", "let _built: f32 = fickle::seconds!(); let call");
    assert_eq!(project.stdout("run", &[]), "[8.0, 9.0]\n");
    assert!(project.has("varying/update", 7.0));
}

#[test]
fn a_dependency_sees_its_own_variables() {
    let project = Project::new("variables", "scaled.path = 'scaled'");
    let script = |variables: &str| {
        format!(
            "fn main() {{ for it in {variables} {{ println!(\"cargo::rustc-env={{it}}\"); }} }}"
        )
    };
    project.write("build.rs", &script(r#"["SCALE=xx", "ONLY_THE_APP=x"]"#));
    project.write("scaled/build.rs", &script(r#"["SCALE=xxx"]"#));
    project.write("scaled/Cargo.toml", "[package]\nname = 'scaled'\nedition = '2021'");
    project.write(
        "scaled/src/lib.rs",
        r#"pub fn scale() -> f32 {
            let extra = option_env!("ONLY_THE_APP").map_or(0, |_| 1000) + option_env!("CARGO_BIN_NAME").map_or(0, |_| 100);
            (env!("SCALE").len() + env!("FROM_THE_SHELL").len() * 10 + extra) as f32
        }"#,
    );
    project.write("src/main.rs", &program(&update("x * scaled::scale()"), "update(&mut data)"));
    let output = project.stdout("run", &[("SCALE", "x"), ("FROM_THE_SHELL", "a\\n\n")]);
    assert_eq!(output, "[43.0, 86.0]\n");
    assert!(project.has("variables/update", 43.0));
}

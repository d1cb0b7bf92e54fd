use super::link::{Linked, link};
use super::{Unit, driver_for};
use crate::error::Result;

fn unit(name: &str, target: &str, body: &str) -> Unit {
    let text =
        format!("// {{\r\n.version 8.3\r\n.target {target} // x\r\n.address_size 64\r\n{body}");
    Unit::parse(name, &text).unwrap()
}

fn linked(libraries: &[&str]) -> Result<Linked> {
    let kernel = ".extern .func (.param .b32 r) f(.param .align 1 .b8 a[3]);
        .global .u32 table[2] = {1, 2};
        .visible .entry k() { call (r), f, (a); mov.u64 %rd1, table; }";
    let names = ["first", "second"].into_iter().zip(libraries);
    let libraries: Vec<_> = names.map(|(name, body)| unit(name, "sm_80", body).adapt()).collect();
    link(&[&unit("kernel", "sm_75", kernel)], &Vec::from_iter(&libraries), false)
}

const F: &str = ".visible .func (.param .f32 r) f(.param .align 1 .b8 a[3])";

#[test]
fn only_what_is_reached_is_kept_and_private_names_stay_apart() {
    let library = format!(
        ".global .u8 table[1]; .extern .func absent(); /* }} */ .file 1 \"a;{{.cu\"
        .visible .entry other() .pragma \"nounroll\"; {{ call absent; }}
        {F} {{\n.loc 1 2 3\nmov.u64 %rd1, table; bar.sync 0; bar.warp.sync -1; }}"
    );
    let Linked { ptx, undefined, arch, isa, .. } = linked(&[&library]).unwrap();
    assert_eq!((undefined.len(), arch, isa), (0, 80, 83));
    for part in ["%rd1, table$1; barrier.sync 0; bar.warp.sync", "%rd1, table;", ".u8 table$1[1]"] {
        assert!(ptx.contains(part), "no {part} in {ptx}");
    }
    for part in ["other", ".extern", ".loc", ".file", ".visible .func"] {
        assert!(!ptx.contains(part), "{part} in {ptx}");
    }
}

#[test]
fn a_strong_definition_beats_weak_ones_but_not_another() {
    let weak = F.replace(".visible", ".weak") + "{ weak; }";
    let strong = format!("{F} {{ strong; }}");
    let ptx = linked(&[&weak, &strong]).unwrap().ptx;
    assert!(ptx.contains("strong;") && !ptx.contains("weak"), "{ptx}");
    assert_eq!(linked(&[&weak, &weak]).unwrap().ptx.matches("weak;").count(), 1);
    assert_eq!(
        linked(&[&strong, &strong]).err().unwrap().to_string(),
        "`f` is defined by both first and second"
    );
}

#[test]
fn what_is_missing_or_different_is_named() {
    assert_eq!(linked(&[]).unwrap().undefined["f"], "kernel");
    let error = linked(&[&(F.replace("align 1", "align 4") + "{}")]).err().unwrap().to_string();
    assert!(error.contains("(3-byte struct aligned to 4) -> 32-bit scalar in first"), "{error}");
    assert!(
        linked(&[".visible .entry f() {}"]).err().unwrap().to_string().contains("`__global__`")
    );
    assert!(
        Unit::parse("cut", ".version 8.0\n.func f() {")
            .err()
            .unwrap()
            .to_string()
            .contains("too soon")
    );
}

#[test]
fn each_version_needs_its_driver() {
    assert_eq!(
        [70, 80, 85, 87, 88, 90].map(driver_for),
        [12000, 12000, 12050, 12080, 12090, 13000]
    );
}

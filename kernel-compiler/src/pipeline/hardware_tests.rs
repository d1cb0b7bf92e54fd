//! What the compiler does about the rules of particular instructions and architectures.

use super::tests::{assembly, assert_in_order, check, ptx, try_kernel};
use kernel_image::Variant;

fn variants(lines: &[&str], arch: u32) -> Vec<Variant> {
    try_kernel("", &(lines.join("\n") + "\nret void"), arch).unwrap().instance.variants
}

fn header(variant: &Variant) -> String {
    let is_header = |line: &&str| line.starts_with(".version") || line.starts_with(".target");
    variant.ptx.lines().filter(is_header).collect::<Vec<_>>().join(" ")
}

#[test]
fn inline_ptx_raises_the_version_and_the_driver() {
    for (text, version, driver) in [
        ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 a;", "8.1", 12010),
        ("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 a;", "8.4", 12040),
        ("{ mma.sync.aligned.m16n8k16.row.col.f32.e5m2.e4m3.f32 a; }", "8.7", 12080),
        (".version 9.0\\0Aanything.new a;", "9.0", 13000),
    ] {
        let variant = &variants(&[&assembly(text)], 89)[0];
        assert_eq!(header(variant), format!(".version {version} .target sm_89"), "{text}");
        assert_eq!((variant.driver, variant.ptx.matches(".version").count()), (driver, 1));
    }
}

#[test]
fn no_architecture_is_rounded_up() {
    for (arch, wanted) in [
        (88, ".version 8.0 .target sm_87"),
        (101, ".version 8.6 .target sm_100"),
        (107, ".version 9.4 .target sm_107"),
    ] {
        let variant = &variants(&["store i8 1, ptr %p"], arch)[0];
        assert_eq!((variant.arch, &*header(variant)), (arch, wanted));
    }
}

#[test]
fn a_tma_load_names_its_own_block_where_the_version_allows() {
    let load = assembly("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes;");
    let found = variants(&[&load], 90);
    let spaces = found.iter().map(|it| (header(it), it.ptx.contains("2d.shared::cta.global")));
    let wanted = [(".version 8.0 .target sm_90", false), (".version 8.7 .target sm_120", true)];
    assert!(spaces.eq(wanted.map(|(header, is_own)| (header.into(), is_own))));
    assert!(found[0].ptx.contains("2d.shared::cluster.global"));
}

#[test]
fn a_kernel_that_starts_early_does_not_use_the_read_only_cache() {
    let copy = "%marked = call i64 @kernel.unchanging(i64 %a)
        %global = inttoptr i64 %marked to ptr addrspace(1)
        %x = load i16, ptr addrspace(1) %global\nstore i16 %x, ptr %q\nret void";
    let is_cached = |first: &str| {
        let body = format!("{}\n{first}\n{copy}", check("%b", "next"));
        let compiled = try_kernel("declare i64 @kernel.unchanging(i64)", &body, 90).unwrap();
        compiled.instance.variants[0].ptx.contains("ld.global.nc.b16")
    };
    assert!(is_cached("") && !is_cached(&assembly("mbarrier.inval.shared.b64 [0];")));
}

#[test]
fn the_wait_for_the_previous_kernel_follows_the_set_up() {
    let (init, other) = (assembly("mbarrier.init.first;"), assembly("mbarrier.init.second;"));
    let lines = [
        &*init,
        &check("%a", "next"),
        &other,
        "store volatile i8 1, ptr %p",
        &assembly("mbarrier.init.third;"),
    ];
    let code = &variants(&lines, 90)[0].ptx;
    assert_in_order(code, &["init.second", "launch_dependents", "st.volatile", "init.third"]);
    // The check's panic has a wait of its own.
    assert_eq!(code.matches("griddepcontrol.wait").count(), 2, "{code}");
}

#[test]
fn a_warp_votes_only_where_it_may_have_lost_a_lane() {
    let (load, mma) = (assembly("ldmatrix.sync.aligned a;"), assembly("mma.sync.aligned b;"));
    let code = &variants(&[&load, &mma, &mma], 80)[0].ptx;
    assert_in_order(code, &["vote.sync", "ldmatrix", "mma.sync"]);
    assert_eq!(code.matches("vote.sync").count(), 1, "{code}");
    let load_index = "%i = load volatile i64, ptr %p";
    let code = &variants(&[&load, load_index, &check("%i", "next"), &mma, &mma], 80)[0].ptx;
    assert_eq!(code.matches("vote.sync").count(), 2, "{code}");
}

#[test]
fn a_floats_atomic_sum_is_one_instruction() {
    for (ty, instruction) in
        [("float", ".add.f32"), ("half", ".add.noftz.f16"), ("double", ".add.f64")]
    {
        let ptx = ptx(
            "",
            &format!(
                "%x = load {ty}, ptr %q
                atomicrmw fadd ptr %p, {ty} %x syncscope(\"device\") monotonic
                ret void"
            ),
        );
        assert!(ptx.contains(instruction) && !ptx.contains(".cas."), "{ptx}");
    }
}

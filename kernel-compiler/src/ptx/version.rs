//! The version of PTX that a module must declare.

use kernel_image::Arch;
use std::borrow::Cow;

/// Instructions that are newer than the oldest architecture that has them. Each row is a version,
/// and the parts that an instruction's name must all have to need it.
const INSTRUCTIONS: &[(u32, &str)] = &[
    (81, "st async"),
    (81, "red async"),
    (81, "multimem"),
    (81, "fma oob"),
    (81, "cvt satfinite f16"),
    (81, "cvt satfinite bf16"),
    (81, "cvt satfinite f16x2 f32"),
    (81, "cvt satfinite bf16x2 f32"),
    (81, "cvt satfinite tf32"),
    (81, "atom v2"),
    (81, "atom v4"),
    (81, "atom v8"),
    (81, "red v2"),
    (81, "red v4"),
    (81, "red v8"),
    (82, "mmio"),
    (82, "wgmma sp"),
    (83, "ld b128"),
    (83, "st b128"),
    (83, "mov b128"),
    (83, "atom b128"),
    (83, "tensormap replace"),
    (83, "tensormap cp_fenceproxy"),
    (83, "tensormap::generic"),
    (84, "b128 sys"),
    (84, "wgmma s8 u8"),
    (84, "mma e4m3"),
    (84, "mma e5m2"),
    (85, "sp::ordered_metadata"),
    (86, "sync_restrict::shared::cta"),
    (86, "sync_restrict::shared::cluster"),
    (87, "mma e4m3 f16"),
    (87, "mma e5m2 f16"),
    (87, "mma e4m3 m16n8k16"),
    (87, "mma e5m2 m16n8k16"),
    (87, "cvt rs"),
    (88, "ld v8 b32"),
    (88, "st v8 b32"),
    (88, "tcgen05 ld red"),
];

const BEGIN: &str = "// begin inline asm";
const END: &str = "// end inline asm";
const DIRECTIVE: &str = ".version";

/// The version that the inline PTX needs, by its instructions and by its own `.version` lines, and
/// the module without those lines.
pub fn needed_by_inline_ptx(ptx: &str) -> (String, u32) {
    let (mut kept, mut needed, mut is_inline) = (String::with_capacity(ptx.len()), 0, false);
    for line in ptx.split_inclusive('\n') {
        let code = line.trim();
        is_inline = (is_inline || code == BEGIN) && code != END;
        if let Some(version) = code.strip_prefix(DIRECTIVE).filter(|_| is_inline).and_then(parse) {
            needed = needed.max(version);
            continue;
        } else if is_inline {
            let words = code.split(|c: char| c.is_whitespace() || ";{}".contains(c));
            needed = words.filter(|it| it.contains('.')).map(needed_by).fold(needed, u32::max);
        }
        kept += line;
    }
    (kept, needed)
}

fn parse(number: &str) -> Option<u32> {
    let (major, minor) = number.trim().trim_end_matches(';').split_once('.')?;
    Some(u32::from(major.parse::<u8>().ok()?) * 10 + u32::from(minor.parse::<u8>().ok()?))
}

fn needed_by(name: &str) -> u32 {
    let has = |part: &str| name.split('.').any(|own| own == part);
    let rows = INSTRUCTIONS.iter().filter(|row| row.1.split(' ').all(has));
    rows.map(|row| row.0).max().unwrap_or(0)
}

/// `ptx` with that version and architecture in its header.
pub fn with_header(ptx: &str, isa: u32, arch: Arch) -> String {
    let (header, code) = ptx.split_at(ptx.find(".address_size").unwrap_or(0));
    let lines = header.split_inclusive('\n').map(|line| match line.split_once(' ') {
        Some((DIRECTIVE, _)) => Cow::from(format!("{DIRECTIVE} {}.{}\n", isa / 10, isa % 10)),
        Some((".target", rest)) => {
            format!(".target {arch}{}", &rest[rest.find([',', '\n']).unwrap_or(0)..]).into()
        }
        _ => line.into(),
    });
    lines.chain([code.into()]).collect()
}

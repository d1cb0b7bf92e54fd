//! Each path that the compiler looks for is the real item's.

use kernel_image::contract::symbol;
use std::any::type_name_of_val;

/// Without its generic arguments.
fn path_of<F>(item: F) -> &'static str {
    type_name_of_val(&item).split('<').next().unwrap_or_default()
}

#[test]
fn each_path_is_the_real_items() {
    assert_eq!(path_of(super::on_device), symbol::ON_DEVICE);
    assert_eq!(path_of(super::operation), symbol::OPERATION);
    assert_eq!(path_of(super::entry::<fn()>), symbol::ENTRY);
    assert_eq!(path_of(super::shared_site::<()>), symbol::SHARED_SITE);
    assert_eq!(path_of(super::type_probe::<u8>), symbol::TYPE_PROBE);
    assert_eq!(path_of(crate::math::portable::expf), format!("{}expf", symbol::PORTABLE_MATHS));

    // A static has no type of its own, but it is beside its type.
    let flag_type = type_name_of_val(&super::ON_DEVICE);
    assert_eq!(flag_type.replace("::Flag", "::ON_DEVICE"), symbol::ON_DEVICE_FLAG);
}

#[test]
fn the_crate_has_the_names_that_the_compiler_looks_for() {
    assert_eq!(env!("CARGO_CRATE_NAME"), symbol::RUNTIME_CRATE);
    assert_eq!(env!("CARGO_PKG_NAME"), symbol::RUNTIME_PACKAGE);
    assert!(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ends_with(symbol::RUNTIME_PACKAGE));
}

//! The public API as Rust code meets it: imports, error sources and `Debug`.

use crate::cases::counting;
use kernel_algorithms::*;
use kernel_array::prelude::*;
use kernel_runtime::Device;
use std::error::Error;
use std::io;

/// It fails to compile if the prelude has an `Order` too.
#[test]
fn the_prelude_does_not_clash_with_the_algorithms() {
    let _: kernel_algorithms::Order = Order::Ascending;
}

#[test]
fn a_file_error_has_its_cause_as_source() {
    let error = Array1::<u8>::read_npy(&Device::simulator(), "no such file.npy").unwrap_err();
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
}

#[test]
fn a_device_error_is_not_repeated_by_its_source() {
    let error = kernel_array::Error::from(kernel_runtime::Error::Invalid("bad".into()));
    assert!(error.to_string() == "bad" && error.source().is_none());
}

#[test]
fn a_zip_shows_its_operands() {
    let a = counting(&Device::simulator(), (2, 3));
    let text = format!("{:?}", Zip::from(&a).and(a.rows()));
    assert_eq!(text.matches("Input(shape=[2, 3], strides=[3, 1])").count(), 2, "{text}");
}

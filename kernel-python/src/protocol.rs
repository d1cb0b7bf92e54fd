//! What imports and exports both know of DLPack and the CUDA Array Interface.

use kernel_runtime::dlpack::sys::DLDataType;

/// A type as the CUDA Array Interface spells it after the byte order, such as `f4`.
pub fn typestr(dtype: DLDataType) -> Option<String> {
    let kinds = [(0, 'i'), (1, 'u'), (2, 'f'), (5, 'c'), (6, 'b')];
    let (_, kind) = kinds.into_iter().find(|kind| kind.0 == dtype.code && dtype.lanes == 1)?;
    Some(format!("{kind}{}", dtype.bits / 8))
}

/// The legacy default stream, as DLPack and the CUDA Array Interface number it.
pub const LEGACY_STREAM: usize = 1;

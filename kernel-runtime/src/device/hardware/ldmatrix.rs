//! `ldmatrix` and `stmatrix`, which move matrices of 8 rows of 16 bytes between shared memory and a
//! warp's registers.

use crate::memory::Run;
use crate::ptx;
use crate::ptx::shared_address;
use crate::{Pod, Slot, arch, sim, warp};

type Row = Run<Slot<u32>, 4>;

#[inline(always)]
#[track_caller]
fn as_words<T: Pod, const LEN: usize>(row: &Run<Slot<T>, LEN>) -> &Row {
    const { assert!(LEN * size_of::<T>() == 16, "a matrix's row must be 16 bytes") };
    super::assert_shared(row);
    // SAFETY: the runs have the same size and alignment, and any bytes make either.
    unsafe { super::deref_unchecked(std::ptr::from_ref(row).cast()) }
}

const fn checked(matrices: usize) -> usize {
    assert!(matches!(matrices, 1 | 2 | 4), "a warp must move 1, 2 or 4 matrices at once");
    matrices
}

/// Loads `N` matrices of 8 rows from shared memory: `ldmatrix`. `N` is 1, 2 or 4.
///
/// Lane `8 * m + r` passes row `r` of matrix `m`, which has 16 bytes. Of each matrix, lane `l` gets
/// word `l % 4` of row `l / 4`.
///
/// # Panics
///
/// If `row` is not in this block's shared memory.
#[doc(alias = "ldmatrix")]
#[inline(always)]
#[track_caller]
pub fn load_matrices<const N: usize, T: Pod, const LEN: usize>(
    row: &Run<Slot<T>, LEN>,
) -> [u32; N] {
    load::<N, false>(as_words(row))
}

/// Like [`load_matrices`], and transposes each one as 8 by 8 elements of 16 bits.
///
/// # Panics
///
/// If `row` is not in this block's shared memory.
#[doc(alias = "ldmatrix.trans")]
#[inline(always)]
#[track_caller]
pub fn load_matrices_transposed<const N: usize, T: Pod>(row: &Run<Slot<T>, 8>) -> [u32; N] {
    load::<N, true>(as_words(row))
}

#[inline(always)]
#[track_caller]
pub(super) fn load<const N: usize, const TRANSPOSE: bool>(row: &Row) -> [u32; N] {
    let matrices;
    macro_rules! load {
        ($form:literal) => {
            // SAFETY: each row is aligned, and in shared memory.
            unsafe {
                ptx!(
                    concat!("ldmatrix.sync.aligned.m8n8.x{}", $form, ".shared.b16 {}, [{}];"),
                    const checked(N), out(reg) matrices, in(reg) shared_address(row),
                    options(readonly),
                    simulator { matrices = simulate_load(row, TRANSPOSE) },
                )
            }
        };
    }
    if TRANSPOSE {
        load!(".trans")
    } else {
        load!("")
    }
    matrices
}

#[track_caller]
fn simulate_load<const N: usize>(row: &Row, transpose: bool) -> [u32; N] {
    let lane = warp::lane() as usize;
    let [a, b, c, d] = if lane < 8 * N { row.get() } else { [0; 4] };
    let rendezvous = sim::rendezvous(32, "mma::load_matrices", [a, b, c, d, 0, 0]);
    let rows = rendezvous.operands();
    std::array::from_fn(|matrix| {
        let half = |row: usize| rows[8 * matrix + row][lane / 8] >> (lane / 4 % 2 * 16) & 0xFFFF;
        match transpose {
            true => half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16,
            false => rows[8 * matrix + lane / 4][lane % 4],
        }
    })
}

/// The reverse of [`load_matrices`]: `stmatrix`, for sm_90 and later.
///
/// # Panics
///
/// If `row` is not in this block's shared memory.
#[doc(alias = "stmatrix")]
#[inline(always)]
#[track_caller]
pub fn store_matrices<const N: usize, T: Pod, const LEN: usize>(
    row: &Run<Slot<T>, LEN>,
    matrices: [u32; N],
) {
    arch::require::<90>();
    let row = as_words(row);
    // SAFETY: each row is aligned slots in shared memory.
    unsafe {
        ptx!(
            "stmatrix.sync.aligned.m8n8.x{}.shared.b16 [{}], {};",
            const checked(N), in(reg) shared_address(row), in(reg) matrices,
            simulator {
                let operands = std::array::from_fn(|at| matrices.get(at).copied().unwrap_or(0));
                let rendezvous = sim::rendezvous(32, "mma::store_matrices", operands);
                let lane = warp::lane() as usize;
                if lane < 8 * N {
                    let words = [0, 1, 2, 3]
                        .map(|word| rendezvous.operands()[lane % 8 * 4 + word][lane / 8]);
                    row.set(words);
                }
            },
        );
    }
}

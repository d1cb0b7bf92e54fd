//! The manual's pages, so that their code runs as doctests.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(algorithms attention cooperation devices errors gemm hardware kernels maths memory simulator streams tuning);

#[doc = include_str!("../../README.md")]
mod readme {}

//! The launches that make up each kind of transform.

use super::address::{BatchAxis, LinePairs, Scaling, Spectrum};
use super::float::{Float, Turn};
use super::launch::{Job, Part};
use super::lines::{Lines, Scratch};
use super::plan::convolution_size;
use super::pointwise::Operation;
use crate::Result;

impl Job<'_> {
    /// Transforms `len` complex points. `from` and `to` must share no memory.
    pub fn complex<T: Float>(
        &self,
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        if self.is_short::<T>(len, from, to) {
            return self.short(len, [from, to], scaling);
        }
        let neither = Spectrum::Neither;
        match self.passes::<T>(len, from, to).as_deref() {
            None => self.bluestein(len, [from, to], scaling),
            Some([_]) => self.pass(&Part::whole(len, neither), [from, to], scaling),
            Some(_) if !from.is_whole(len) => {
                self.complex(len, [self.padded::<T>(len, from)?.lines(), to], scaling)
            }
            Some(_) if !to.is_whole(len) => {
                let mut whole = self.scratch::<T>(len)?;
                let whole = whole.lines();
                self.complex(len, [from, whole], scaling)?;
                self.pointwise((Operation::Copy, None), to.reals, [whole, to], Scaling::<T>::none())
            }
            Some(lengths) if to.is_packed::<T>() => {
                self.split(lengths, neither, [from, to, to], scaling)
            }
            Some(lengths) => {
                let mut work = self.scratch::<T>(len)?;
                self.split(lengths, neither, [from, work.lines(), to], scaling)
            }
        }
    }

    /// A whole copy of `len` points.
    fn padded<T: Float>(&self, len: usize, from: Lines<'_>) -> Result<Scratch<T>> {
        let mut padded = self.scratch::<T>(len)?;
        self.pointwise((Operation::Copy, None), len, [from, padded.lines()], Scaling::<T>::none())?;
        Ok(padded)
    }

    /// Cooley and Tukey's decimation in time, with a pass for each of `lengths`.
    ///
    /// A point's index has a digit for each pass. The first pass reverses the digits' order as it
    /// writes `work`, so the others can run in place and the result needs no transpose. The first or
    /// the last pass unfolds any `spectrum`.
    fn split<T: Float>(
        &self,
        lengths: &[usize],
        spectrum: Spectrum,
        [from, work, to]: [Lines<'_>; 3],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let before = |digit: usize| lengths[..digit].iter().product::<usize>();
        let after = |digit: usize| lengths[digit + 1..].iter().product::<usize>();
        for (pass, &len) in lengths.iter().enumerate() {
            let steps =
                |digit| [if pass == 0 { after(digit) } else { before(digit) }, before(digit)];
            let has_spectrum = match spectrum {
                Spectrum::Neither => false,
                Spectrum::Input => pass == 0,
                Spectrum::Output => pass + 1 == lengths.len(),
            };
            let others = (0..lengths.len()).filter(|&digit| digit != pass).map(|digit| {
                let [x, y] = steps(digit);
                let index = if digit < pass || has_spectrum { x } else { 0 };
                BatchAxis { len: lengths[digit] as u64, steps: [x, y, index].map(|it| it as i64) }
            });
            let lines = before(pass) * after(pass);
            let part = Part {
                len,
                steps: steps(pass),
                others: others.collect(),
                twiddle: (pass > 0).then(|| Turn::new(before(pass + 1))),
                spectrum: if has_spectrum { spectrum } else { Spectrum::Neither },
                pairs: has_spectrum
                    .then(|| LinePairs { lines: lines as u32, turn: Turn::new(2 * lines * len) }),
            };
            match pass {
                0 => self.pass(&part, [from, work], scaling.input_only())?,
                _ if pass + 1 < lengths.len() => {
                    self.pass(&part, [work, work], Scaling::<T>::none())?;
                }
                _ => self.pass(&part, [work, to], scaling.output_only())?,
            }
        }
        Ok(())
    }

    /// Bluestein's algorithm, which makes a transform of any length a convolution with a chirp.
    ///
    /// The filter is as large as a line, so it is computed at each call and not cached.
    fn bluestein<T: Float>(
        &self,
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let (size, turn, none) = (convolution_size(len), Turn::new(2 * len), Scaling::<T>::none());
        let one = Job { shape: &[size], axis: 0, order: &[0], ..*self };
        let mut filter = one.scratch::<T>(size)?;
        let filter = filter.lines();
        {
            let mut chirp = one.scratch::<T>(size)?;
            let (chirp, mirrored) = (chirp.lines(), (Operation::MirroredChirp(turn, len), None));
            one.pointwise(mirrored, size, [chirp, chirp], none)?;
            one.complex(size, [chirp, filter], Scaling::<T>::new(1.0, true).input_only())?;
        }

        let (mut signal, mut spectrum) = (self.scratch::<T>(size)?, self.scratch::<T>(size)?);
        let (signal, spectrum) = (signal.lines(), spectrum.lines());
        let chirp = (Operation::Chirp(turn, len), None);
        self.pointwise(chirp, size, [from, signal], scaling.input_only())?;
        self.complex(size, [signal, spectrum], none)?;
        let multiply = (Operation::Filter(filter.address), Some(filter));
        let normalise = Scaling::<T>::new(1.0 / size as f64, false);
        self.pointwise(multiply, size, [spectrum, spectrum], normalise)?;
        self.complex(size, [spectrum, signal], Scaling::<T>::new(1.0, true))?;
        self.pointwise(chirp, to.reals.min(len), [signal, to], scaling.output_only())
    }

    /// Lines of real numbers as half as many complex ones.
    fn paired<'a>(&self, lines: Lines<'a>) -> Lines<'a> {
        let (mut strides, to_imaginary) = (lines.strides, lines.strides[self.axis]);
        strides[self.axis] *= 2;
        let (reals, imaginaries) = (lines.reals.div_ceil(2), lines.reals / 2);
        Lines { strides, to_imaginary, reals, imaginaries, ..lines }
    }

    fn is_one_pass<T: Float>(&self, len: usize, from: Lines<'_>, to: Lines<'_>) -> bool {
        self.passes::<T>(len, from, to).is_some_and(|lengths| lengths.len() == 1)
    }

    /// Transforms `len` real numbers into the first half of their spectrum.
    pub fn real_forward<T: Float>(
        &self,
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scale: f64,
    ) -> Result<()> {
        if len % 2 == 1 || self.is_short::<T>(len, from, to) {
            return self.complex(len, [from, to], Scaling::<T>::new(scale, false));
        }
        let (half, from, scaling) =
            (len / 2, self.paired(from), Scaling::<T>::new(scale / 2.0, false));
        if self.is_one_pass::<T>(half, from, to) && to.is_packed::<T>() {
            return self.pass(&Part::whole(half, Spectrum::Output), [from, to], scaling);
        }
        if let Some(lengths) = self.unfolding_passes::<T>(half, to) {
            let padded = (!from.is_whole(half)).then(|| self.padded::<T>(half, from));
            let mut padded = padded.transpose()?;
            let from = padded.as_mut().map_or(from, Scratch::lines);
            return self.split(&lengths, Spectrum::Output, [from, to, to], scaling);
        }
        self.complex(half, [from, to.truncated(half)], Scaling::<T>::none())?;
        let unfold = Operation::Unfold(Turn::new(len), Spectrum::Output);
        self.pointwise((unfold, None), half, [to, to], scaling)
    }

    /// The inverse of [`real_forward`](Self::real_forward).
    pub fn real_inverse<T: Float>(
        &self,
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scale: f64,
    ) -> Result<()> {
        let scaling = Scaling::<T>::new(scale, true);
        if len % 2 == 1 || self.is_short::<T>(len, from, to) {
            return self.complex(len, [Lines { period: len, ..from }, to], scaling);
        }
        let (half, to) = (len / 2, self.paired(to));
        if self.is_one_pass::<T>(half, from, to) && from.is_packed::<T>() && from.reals > half {
            return self.pass(&Part::whole(half, Spectrum::Input), [from, to], scaling);
        }
        if let Some(lengths) = self.unfolding_passes::<T>(half, from)
            && to.is_packed::<T>()
        {
            return self.split(&lengths, Spectrum::Input, [from, to, to], scaling);
        }
        let mut folded = self.scratch::<T>(half)?;
        let (folded, fold) = (folded.lines(), Operation::Unfold(Turn::new(len), Spectrum::Input));
        self.pointwise((fold, None), half, [from, folded], scaling.input_only())?;
        self.complex(half, [folded, to], scaling.output_only())
    }
}

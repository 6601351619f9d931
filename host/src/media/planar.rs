//! The short way for a camera's JPEG. Its YCbCr planes are resized as they are stored, with the colour planes at a
//! quarter of the size, so no pixel is ever converted to RGB and back.

use super::picture::filter;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{PixelType, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage};
use jpeg_encoder::{ImageBuffer, JpegColorType};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use zune_core::bytestream::ZCursor;
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::RawImcuRowStatus;

/// How many rows of the result are made together.
const BAND: usize = 192;

/// Brightness, and the two colour differences at half its width and height.
pub struct Planes([GrayImage; 3]);

/// Some of their rows, from an even one on.
pub struct Rows<'a>(pub &'a Planes, pub Range<usize>);

impl Planes {
    /// `None` for anything but a whole YCbCr JPEG.
    pub fn read(jpeg: &[u8], (width, height): (u32, u32), orientation: Orientation) -> Option<Self> {
        let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        decoder.decode_headers().ok()?;
        decoder.input_colorspace().filter(|space| *space == ColorSpace::YCbCr)?;
        let mut raw = decoder.raw_output();
        let layout = raw.layout().filter(|_| raw.num_components() == Some(3))?;
        let half = (width.div_ceil(2), height.div_ceil(2));
        let mut planes = [(width, height), half, half].map(|(width, height)| GrayImage::new(width, height));
        let ([y, cb, cr], failed) = (&mut planes, AtomicBool::new(false));
        let mut scalers = [(&layout[0], y), (&layout[1], cb), (&layout[2], cr)].map(|(source, target)| Scaler {
            from: (source.width, source.height),
            to: (target.width() as usize, target.height() as usize),
            step: source.vertical_sampling_factor * 8,
            window: Vec::new(),
            top: 0,
            rest: target,
        });
        let widths = scalers.each_ref().map(|scaler| scaler.from.0);
        // Decoding cannot be shared out, so the other cores resize each band while the next is decoded.
        rayon::in_place_scope(|scope| {
            while scalers.iter().any(|scaler| !scaler.rest.is_empty()) {
                let status = raw.decode_next_imcu_row(&mut scalers.each_mut().map(Scaler::room), &widths);
                let Ok(RawImcuRowStatus::RowReady { .. }) = status else { return None };
                for band in scalers.iter_mut().flat_map(|scaler| std::iter::from_fn(|| scaler.next_band())) {
                    scope.spawn(|_| _ = failed.fetch_or(band().is_none(), Relaxed));
                }
            }
            Some(())
        })?;
        let upright = |plane: GrayImage| {
            let mut upright = DynamicImage::from(plane);
            upright.apply_orientation(orientation);
            upright.into_luma8()
        };
        (!failed.into_inner()).then(|| Self(planes.map(upright)))
    }

    pub fn size(&self) -> (u32, u32) {
        self.0[0].dimensions()
    }
}

/// Resizes a plane whose rows arrive `step` at a time.
struct Scaler<'a> {
    from: (usize, usize),
    to: (usize, usize),
    step: usize,
    /// The rows that are still needed, from `top` on.
    window: Vec<u8>,
    top: usize,
    /// What is left to be made of the result.
    rest: &'a mut [u8],
}

impl<'a> Scaler<'a> {
    /// For the next rows.
    fn room(&mut self) -> &mut [u8] {
        let filled = self.window.len();
        self.window.resize(filled + self.step * self.from.0, 0);
        &mut self.window[filled..]
    }

    /// The work of making the next band, if all the rows under the filter have arrived.
    fn next_band(&mut self) -> Option<impl FnOnce() -> Option<()> + Send + use<'a>> {
        let ((width, height), scale) = (self.from, self.from.1 as f64 / self.to.1 as f64);
        let (left, reach) = (self.rest.len() / self.to.0, 2.0 * scale.max(1.0) + 1.0);
        let (first, count) = (self.to.1 - left, left.min(BAND));
        let (start, end) = (first as f64 * scale, ((first + count) as f64 * scale).min(height as f64));
        let rows = ((end + reach).ceil() as usize).min(height) - self.top;
        if count == 0 || self.window.len() < rows * width {
            return None;
        }
        let (band, to) = (self.rest.split_off_mut(..count * self.to.0)?, self.to.0);
        let start = start - self.top as f64;
        let options = filter().crop(0.0, start, width as f64, end - self.top as f64 - start);
        let top = (end - reach).max(0.0) as usize;
        let mut overlap = Vec::with_capacity(self.window.capacity());
        overlap.extend_from_slice(&self.window[(top - self.top) * width..]);
        let samples = std::mem::replace(&mut self.window, overlap);
        self.top = top;
        Some(move || {
            let source = ImageRef::new(width as u32, rows as u32, &samples[..rows * width], PixelType::U8).ok()?;
            let mut target = Image::from_slice_u8(to as u32, count as u32, band, PixelType::U8).ok()?;
            Resizer::new().resize(&source, &mut target, &options).ok()
        })
    }
}

fn row(plane: &GrayImage, y: usize) -> &[u8] {
    let width = plane.width() as usize;
    &plane.as_raw()[y * width..][..width]
}

impl ImageBuffer for Rows<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.0.size().0 as u16
    }

    fn height(&self) -> u16 {
        self.1.len() as u16
    }

    /// The encoder wants colour at full size, and then takes every second sample.
    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        let (Planes(planes), y) = (self.0, self.1.start + usize::from(y));
        buffers[0].extend_from_slice(row(&planes[0], y));
        let length = buffers[0].len();
        for (buffer, plane) in buffers[1..].iter_mut().zip(&planes[1..]) {
            let (samples, filled) = (row(plane, y / 2), buffer.len());
            buffer.resize(filled + 2 * samples.len(), 0);
            buffer[filled..].as_chunks_mut().0.iter_mut().zip(samples).for_each(|(pair, &sample)| *pair = [sample; 2]);
            buffer.truncate(length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::picture::resize;
    use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

    #[test]
    fn bands_join_to_what_resizing_the_whole_gives() {
        let noise = |x: u32, y: u32| ((x * 31 + y * y * 17) % 256) as u8;
        let sizes = [((1, 1), (1, 1)), ((40, 500), (40, 500)), ((90, 1301), (45, 661)), ((33, 4000), (5, 577))];
        for (from, to) in sizes {
            for sampling in [SamplingFactor::F_1_1, SamplingFactor::F_2_2, SamplingFactor::F_2_1] {
                let image = image::RgbImage::from_fn(from.0, from.1, |x, y| image::Rgb([noise(x, y); 3]));
                let mut jpeg = Vec::new();
                let mut encoder = Encoder::new(&mut jpeg, 95);
                encoder.set_sampling_factor(sampling);
                encoder.set_progressive(sampling == SamplingFactor::F_2_1);
                encoder.encode(&image, from.0 as u16, from.1 as u16, ColorType::Rgb).unwrap();
                let grey = image::load_from_memory(&jpeg).unwrap().into_luma8().into_raw();
                let whole = resize(grey, PixelType::U8, from, to).unwrap();
                let Planes([banded, colour, _]) = Planes::read(&jpeg, to, Orientation::NoTransforms).unwrap();
                assert!(banded.iter().zip(whole).all(|(a, b)| a.abs_diff(b) <= 2), "{from:?} {sampling:?}");
                assert!(colour.iter().all(|sample| sample.abs_diff(128) <= 1), "{from:?} {sampling:?}");
            }
        }
    }
}

//! The short way for a camera's JPEG. Its YCbCr planes are resized as they are stored, with the colour planes at a
//! quarter of the size, so no pixel is ever converted to RGB and back.

use super::picture::resize;
use fast_image_resize::PixelType;
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage};
use jpeg_encoder::{ImageBuffer, JpegColorType};
use zune_core::bytestream::ZCursor;
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;

/// Brightness, and the two colour differences at half its width and height.
pub struct Planes([GrayImage; 3]);

impl Planes {
    /// `None` for anything but a whole YCbCr JPEG.
    pub fn read(jpeg: &[u8], (width, height): (u32, u32), orientation: Orientation) -> Option<Self> {
        let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        decoder.decode_headers().ok()?;
        decoder.input_colorspace().filter(|space| *space == ColorSpace::YCbCr)?;
        let mut raw = decoder.raw_output();
        let layout = raw.layout().filter(|_| raw.num_components() == Some(3))?;
        let mut stored = [0, 1, 2].map(|index| vec![0; layout[index].byte_size]);
        raw.decode_into_planes(&mut stored.each_mut().map(Vec::as_mut_slice)).ok()?;

        let mut planes = stored.into_iter().zip(layout).enumerate().map(|(index, (mut samples, plane))| {
            // Rows are padded to whole blocks.
            for row in (1..plane.height).filter(|_| plane.stride != plane.width) {
                samples.copy_within(row * plane.stride..row * plane.stride + plane.width, row * plane.width);
            }
            samples.truncate(plane.width * plane.height);
            let target = if index == 0 { (width, height) } else { (width.div_ceil(2), height.div_ceil(2)) };
            let samples = resize(samples, PixelType::U8, (plane.width as u32, plane.height as u32), target).ok()?;
            let mut upright = DynamicImage::from(GrayImage::from_raw(target.0, target.1, samples)?);
            upright.apply_orientation(orientation);
            Some(upright.into_luma8())
        });
        Some(Self([planes.next()??, planes.next()??, planes.next()??]))
    }
}

fn row(plane: &GrayImage, y: u16) -> &[u8] {
    let width = plane.width() as usize;
    &plane.as_raw()[usize::from(y) * width..][..width]
}

impl ImageBuffer for Planes {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.0[0].width() as u16
    }

    fn height(&self) -> u16 {
        self.0[0].height() as u16
    }

    /// The encoder wants colour at full size, and then takes every second sample.
    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        buffers[0].extend_from_slice(row(&self.0[0], y));
        let length = buffers[0].len();
        for (buffer, plane) in buffers[1..].iter_mut().zip(&self.0[1..]) {
            buffer.extend(row(plane, y / 2).iter().flat_map(|&sample| [sample; 2]));
            buffer.truncate(length);
        }
    }
}

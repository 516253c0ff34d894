//! How close streaming comes to the rate of the link between host and GPU.

use std::time::Instant;

use super::{noise, real_gpu};
use crate::{Convolve, DType, Device, Format, Image, Result, Shape};

/// Bytes in a second, in each direction, for a 17-tap blur of a 1 GiB image.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TransferRates {
    /// A plain copy between pinned memory and the device, in the slower direction.
    pub link: f64,
    /// Two such copies at once, one each way.
    pub duplex: f64,
    /// The blur from pinned memory to pinned memory.
    pub pinned: f64,
    /// The blur from ordinary memory to ordinary memory.
    pub pageable: f64,
}

/// Measures the link, and a blur that is streamed from host to host through it.
pub fn transfer_rates(device: &Device) -> Result<TransferRates> {
    let queue = real_gpu(device)?;
    let rows = (queue.limits().memory_bytes >> 19).min(16_384);
    let format = Format::new(Shape::new(rows, 16_384, 1), DType::F32);
    let rate = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let times = (0..5).map(|_| {
            let start = Instant::now();
            work().map(|()| start.elapsed())
        });
        let mut times = times.collect::<Result<Vec<_>>>()?;
        Ok(format.bytes() as f64 / times.select_nth_unstable(2).1.as_secs_f64())
    };

    let (input, mut output) = (noise(format, 0.0)?, Image::zeros(format)?);
    let (mut pinned_input, mut pinned_output) = (device.pinned_zeros(format)?, device.pinned_zeros(format)?);
    pinned_input.copy_from(&input)?;
    let other_stream = crate::gpu::Queue { stream: queue.create_stream()?, ..queue.clone() };
    let (mut incoming, mut outgoing) =
        (Image::on_device(&queue, format)?, Image::on_device(&other_stream, format)?);
    outgoing.copy_from(&pinned_input)?;
    let mut upload = || incoming.copy_from(&pinned_input);
    let mut download = || pinned_output.copy_from(&outgoing);
    let link = rate(&mut upload)?.min(rate(&mut download)?);
    let duplex = rate(&mut || {
        std::thread::scope(|scope| {
            let uploading = scope.spawn(&mut upload);
            download().and(uploading.join().expect("copying does not panic"))
        })
    })?;

    let blur = Convolve::gaussian(2.0);
    device.clone().with_verify(true).apply_into(&blur, &input, &mut output)?;
    Ok(TransferRates {
        link,
        duplex,
        pinned: rate(&mut || device.apply_into(&blur, &pinned_input, &mut pinned_output))?,
        pageable: rate(&mut || device.apply_into(&blur, &input, &mut output))?,
    })
}

//! Checking a regression against the CPU's.

use super::model::Model;
use super::{Results, cpu};
use crate::exec::{Run, first_difference};
use crate::image::Region;
use crate::{Error, Image, Result};

pub(super) fn against_cpu(run: &Run, model: &Model, input: &Image, results: &Results) -> Result<()> {
    let download = |image: &Image| image.is_on_device().then(|| image.to_host()).transpose();
    let [mean, residual] =
        results.each_ref().map(|image| image.as_ref().map(|image| Image::zeros(image.format())).transpose());
    let (mut expected, on_host) = ([mean?, residual?], download(input)?);
    run.for_verifying(|run| cpu::regress(run, model, on_host.as_ref().unwrap_or(input), &mut expected))?;

    for ((actual, expected), name) in results.iter().zip(&expected).zip(["mean surface", "residual"]) {
        let (Some(actual), Some(expected)) = (actual, expected) else { continue };
        let on_host = download(actual)?;
        let actual = on_host.as_ref().unwrap_or(actual).source();
        if let Some(difference) =
            first_difference(&actual, &expected.source(), &Region::whole(expected.shape()))
        {
            return Err(Error::Mismatch(format!(
                "the {name} differs from the CPU's {difference}; run `warpwright doctor` to test the hardware"
            )));
        }
    }
    Ok(())
}

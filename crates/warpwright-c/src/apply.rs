//! The calls that write images.

use warpwright::{Image, Passes, Regress};

use crate::device::Device;
use crate::image::{RawImage, overlap};
use crate::op::Op;
use crate::status::{Failure, Out, Outcome, Status, guarded, invalid, required};

/// Borrows an output that must lie apart from the call's `others`.
///
/// # Safety
/// The pixels must be as described, writable, and used by nothing outside the call.
unsafe fn output<'a>(
    device: &Device,
    image: &'a RawImage,
    argument: &str,
    others: &[&Image],
) -> Outcome<Image<'a>> {
    // SAFETY: passed on to the caller. An image that overlaps another is dropped before it is used.
    let image = unsafe { image.borrow(device, argument) }?;
    if others.iter().any(|other| overlap(&image, other)) {
        return Err(invalid(argument, "overlaps another image of the call; give it memory of its own"));
    }
    Ok(image)
}

pub fn check_settled(passes: Passes) -> Outcome {
    if passes.settled != Some(false) {
        return Ok(());
    }
    let message = format!(
        "the robust filter had not settled after {} passes, and gave its last fit; set \"passes\" to choose",
        passes.count
    );
    Err(Failure { status: Status::Unsettled, message })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_apply(
    device: Option<&Device>,
    op: Option<&Op>,
    input: Option<&RawImage>,
    out: Option<&RawImage>,
) -> Status {
    guarded(|| {
        let (device, op) = (required(device, "device")?, required(op, "op")?);
        let input = required(input, "in")?;
        let built = op.built(input.is_volume())?;
        // SAFETY: the header asks for pixels that are as described.
        let input = unsafe { input.borrow(device, "in") }?;
        // SAFETY: as above.
        let mut out = unsafe { output(device, required(out, "out")?, "out", &[&input]) }?;
        match built.typed::<Regress>() {
            None => Ok(device.inner.apply_into(&**built.operation()?, &input, &mut out)?),
            Some(filter) if op.gives_residual() => {
                check_settled(device.inner.regress_into(filter, &input, None, Some(&mut out))?)
            }
            Some(filter) => check_settled(device.inner.regress_into(filter, &input, Some(&mut out), None)?),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_regress(
    device: Option<&Device>,
    op: Option<&Op>,
    input: Option<&RawImage>,
    mean: Option<&RawImage>,
    residual: Option<&RawImage>,
    count: Out<usize>,
) -> Status {
    guarded(|| {
        let (device, built) = (required(device, "device")?, required(op, "op")?.built(false)?);
        let filter = built.typed::<Regress>().ok_or_else(|| invalid("op", "must come from ww_op_regress"))?;
        // SAFETY: the header asks for pixels that are as described.
        let input = unsafe { required(input, "in")?.borrow(device, "in") }?;
        // SAFETY: as above.
        let mut mean = unsafe { output(device, required(mean, "mean")?, "mean", &[&input]) }?;
        // SAFETY: as above.
        let mut residual =
            unsafe { output(device, required(residual, "residual")?, "residual", &[&input, &mean]) }?;
        let passes = device.inner.regress_into(filter, &input, Some(&mut mean), Some(&mut residual))?;
        if let Some(count) = count {
            count.write(passes.count);
        }
        check_settled(passes)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_copy(
    device: Option<&Device>,
    input: Option<&RawImage>,
    out: Option<&RawImage>,
) -> Status {
    guarded(|| {
        let device = required(device, "device")?;
        // SAFETY: the header asks for pixels that are as described.
        let input = unsafe { required(input, "in")?.borrow(device, "in") }?;
        // SAFETY: as above.
        let mut out = unsafe { output(device, required(out, "out")?, "out", &[&input]) }?;
        Ok(out.copy_from(&input)?)
    })
}

//! Each operation's typed constructor, which takes the options that it cannot do without.

use std::ffi::c_char;

use warpwright::spec::{self, Array, Options, Value};

use crate::op::Op;
use crate::status::{Out, Outcome, Status, array, create, invalid, required, text};

type NewOp<'a> = Out<'a, Option<Box<Op>>>;

fn construct(name: &str, op: NewOp, set: impl FnOnce(&mut Options) -> Outcome) -> Status {
    create(op, "op", || {
        let mut options = Options::new(spec::declaration(name)?);
        set(&mut options)?;
        Op::new(options).checked()
    })
}

/// Equal sides are one number, which also serves a volume.
fn sides(along_y: f64, along_x: f64) -> Value {
    Value::Sides(if along_y == along_x { vec![along_y] } else { vec![along_y, along_x] })
}

/// # Safety
/// `value` must be null or a string.
unsafe fn choose(options: &mut Options, name: &str, value: *const c_char) -> Outcome {
    // SAFETY: passed on to the caller.
    Ok(options.set_text(name, unsafe { text(value, name) }?)?)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_pool(which: *const c_char, height: usize, width: usize, op: NewOp) -> Status {
    construct("pool", op, |options| {
        options.set("window", sides(height as f64, width as f64))?;
        // SAFETY: the header asks for a string.
        unsafe { choose(options, "op", which) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_convolve(
    rows: *const f64,
    row_taps: usize,
    columns: *const f64,
    column_taps: usize,
    op: NewOp,
) -> Status {
    construct("convolve", op, |options| {
        for (name, taps, count) in [("rows", rows, row_taps), ("columns", columns, column_taps)] {
            if count > 0 {
                // SAFETY: the header asks for this many taps.
                options.set_numbers(name, unsafe { array(taps, count, name) }?)?;
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_convolve_kernel(
    weights: *const f64,
    depth: usize,
    height: usize,
    width: usize,
    op: NewOp,
) -> Status {
    construct("convolve", op, |options| {
        let count = depth.saturating_mul(height).saturating_mul(width);
        if count > Array::MOST_VALUES {
            return Err(invalid("weights", format!("{count} are more than {}", Array::MOST_VALUES)));
        }
        // SAFETY: the header asks for this many weights.
        let values = unsafe { array(weights, count, "weights") }?.to_vec();
        Ok(options.set("kernel", Value::Array(Array { shape: vec![depth, height, width], values }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_blur(sigma_y: f64, sigma_x: f64, op: NewOp) -> Status {
    construct("blur", op, |options| Ok(options.set("sigma", sides(sigma_y, sigma_x))?))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_box(height: usize, width: usize, op: NewOp) -> Status {
    construct("box", op, |options| Ok(options.set("size", sides(height as f64, width as f64))?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_sobel(axis: *const c_char, op: NewOp) -> Status {
    // SAFETY: the header asks for a string.
    construct("sobel", op, |options| unsafe { choose(options, "axis", axis) })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_median(height: usize, width: usize, op: NewOp) -> Status {
    construct("median", op, |options| Ok(options.set("size", sides(height as f64, width as f64))?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_morph(which: *const c_char, height: usize, width: usize, op: NewOp) -> Status {
    construct("morph", op, |options| {
        options.set("size", sides(height as f64, width as f64))?;
        // SAFETY: the header asks for a string.
        unsafe { choose(options, "op", which) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_color(source: *const c_char, target: *const c_char, op: NewOp) -> Status {
    // SAFETY: the header asks for two strings.
    construct("color", op, |options| unsafe {
        choose(options, "source", source)?;
        choose(options, "target", target)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_color_matrix(matrix: Option<&[f64; 12]>, op: NewOp) -> Status {
    construct("color_matrix", op, |options| Ok(options.set_numbers("matrix", required(matrix, "matrix")?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_color_tables(
    tables: *const f32,
    count: usize,
    entries: usize,
    op: NewOp,
) -> Status {
    construct("color_tables", op, |options| {
        // SAFETY: the header asks for this many entries.
        let values = unsafe { array(tables, count.saturating_mul(entries), "tables") }?;
        if values.is_empty() {
            return Err(invalid("tables", "has no entries"));
        }
        Ok(options.set("tables", Value::Tables(values.chunks(entries).map(<[f32]>::to_vec).collect()))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_convert(dtype: *const c_char, op: NewOp) -> Status {
    // SAFETY: the header asks for a string.
    construct("convert", op, |options| unsafe { choose(options, "dtype", dtype) })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_crop(top: usize, left: usize, height: usize, width: usize, op: NewOp) -> Status {
    construct("crop", op, |options| {
        options.set("origin", sides(top as f64, left as f64))?;
        Ok(options.set("size", sides(height as f64, width as f64))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_resize(height: usize, width: usize, op: NewOp) -> Status {
    construct("resize", op, |options| Ok(options.set("size", sides(height as f64, width as f64))?))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_to_tensor(height: usize, width: usize, op: NewOp) -> Status {
    construct("to_tensor", op, |options| Ok(options.set("size", sides(height as f64, width as f64))?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_project(which: *const c_char, op: NewOp) -> Status {
    // SAFETY: the header asks for a string.
    construct("project", op, |options| unsafe { choose(options, "op", which) })
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_regress(cutoff: f64, op: NewOp) -> Status {
    construct("regress", op, |options| Ok(options.set("cutoff", Value::Number(cutoff))?))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_roughness(op: NewOp) -> Status {
    construct("roughness", op, |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_sum(op: NewOp) -> Status {
    construct("sum", op, |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_stats(op: NewOp) -> Status {
    construct("stats", op, |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_histogram(bins: usize, low: f64, high: f64, op: NewOp) -> Status {
    construct("histogram", op, |options| {
        options.set("bins", Value::Whole(bins))?;
        Ok(options.set("range", Value::Pair([low, high]))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_pipeline(steps: *const Option<&Op>, count: usize, op: NewOp) -> Status {
    create(op, "op", || {
        // SAFETY: the header asks for this many handles.
        let steps = unsafe { array(steps, count, "steps") }?.iter().map(|&step| required(step, "step"));
        Op::of_steps(&steps.collect::<Outcome<Vec<_>>>()?).checked()
    })
}

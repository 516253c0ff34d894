//! `ww_op`: any declared operation, with its options.

use std::ffi::c_char;

use warpwright::spec::{self, Built, Footprint, Options, Reach};
use warpwright::{Pipeline, Volumes};

use crate::image::RawImage;
use crate::status::{Failure, Out, Outcome, Status, array, create, free, guarded, invalid, required, text};

pub struct Op {
    /// Absent for a pipeline, whose steps have theirs.
    options: Option<Options>,
    /// For images, and for a volume. They are made after each change, so that calls only read them. Options may be
    /// incomplete between two changes.
    built: [Outcome<Built>; 2],
}

fn build(options: &Options) -> [Outcome<Built>; 2] {
    [None, Some(Volumes::ONE)].map(|volumes| Ok(options.build_for(volumes)?))
}

impl Op {
    pub fn new(options: Options) -> Self {
        Self { built: build(&options), options: Some(options) }
    }

    pub fn of_steps(steps: &[&Self]) -> Self {
        let built = [false, true].map(|in_volume| {
            let (mut pipeline, mut gives_planes) = (Pipeline::new(), false);
            for step in steps {
                let built = step.built(in_volume)?;
                pipeline = pipeline.then_shared(built.operation()?.clone());
                gives_planes |= built.footprint.gives_planes;
            }
            Ok(Built::new(pipeline, Footprint { reach: Reach::Whole, mixes_channels: true, gives_planes }))
        });
        Self { options: None, built }
    }

    /// Refuses an operation that suits no input.
    pub fn checked(self) -> Outcome<Self> {
        self.built(false).or_else(|failure| self.built(true).map_err(|_| failure))?;
        Ok(self)
    }

    pub fn built(&self, in_volume: bool) -> Outcome<&Built> {
        self.built[usize::from(in_volume)].as_ref().map_err(Failure::clone)
    }

    /// Whether it is a regression that gives its residual.
    pub fn gives_residual(&self) -> bool {
        self.options.as_ref().is_some_and(|options| matches!(options.get("residual"), Ok(true)))
    }
}

/// # Safety
/// `name` must be null or a string.
unsafe fn change(
    op: Option<&mut Op>,
    name: *const c_char,
    set: impl FnOnce(&mut Options, &str) -> Outcome,
) -> Status {
    guarded(|| {
        let op = required(op, "op")?;
        let options =
            op.options.as_mut().ok_or_else(|| invalid("op", "is a pipeline; set options on its steps"))?;
        // SAFETY: passed on to the caller.
        set(options, unsafe { text(name, "name") }?)?;
        op.built = build(options);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_create(name: *const c_char, op: Out<Option<Box<Op>>>) -> Status {
    // SAFETY: the header asks for a string.
    create(op, "op", || Ok(Op::new(Options::new(spec::declaration(unsafe { text(name, "name") }?)?))))
}

#[unsafe(no_mangle)]
extern "C" fn ww_op_free(op: Option<Box<Op>>) {
    free(op);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_set(op: Option<&mut Op>, name: *const c_char, value: *const c_char) -> Status {
    // SAFETY: the header asks for two strings.
    unsafe { change(op, name, |options, name| Ok(options.set_text(name, text(value, "value")?)?)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_set_number(op: Option<&mut Op>, name: *const c_char, value: f64) -> Status {
    // SAFETY: the header asks for a string.
    unsafe { change(op, name, |options, name| Ok(options.set_numbers(name, &[value])?)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_set_numbers(
    op: Option<&mut Op>,
    name: *const c_char,
    values: *const f64,
    count: usize,
) -> Status {
    // SAFETY: the header asks for a string and `count` numbers.
    unsafe {
        change(op, name, |options, name| Ok(options.set_numbers(name, array(values, count, "values")?)?))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_op_describe(
    op: Option<&Op>,
    input: *const RawImage,
    output: *mut RawImage,
) -> Status {
    guarded(|| {
        // The two may be one struct, so neither is held as a reference.
        // SAFETY: the header asks for null or a `ww_image`.
        let input = required(unsafe { input.as_ref() }.copied(), "in")?;
        let output = required(std::ptr::NonNull::new(output), "out")?;
        let format =
            required(op, "op")?.built(input.is_volume())?.operation()?.output_format(input.format("in")?)?;
        // SAFETY: as above.
        unsafe { output.write(input.like(format)) };
        Ok(())
    })
}

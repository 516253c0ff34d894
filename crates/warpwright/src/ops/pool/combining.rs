//! How the CPU combines two values of each type.

/// Evaluates `$body` with `$T` standing for a working type, and `$combine` for the operation on two of its values.
macro_rules! with_combining {
    ($op:expr, $dtype:expr, $T:ident, $combine:ident => $body:expr) => {
        match ($op, $dtype) {
            (PoolOp::Mean, DType::F32) => with_combining!(@arm $T = f32, $combine = std::ops::Add::add, $body),
            (PoolOp::Mean, _) => with_combining!(@arm $T = f64, $combine = std::ops::Add::add, $body),
            (PoolOp::Max, dtype) => with_ordered!(dtype, E => with_combining!(@arm $T = E, $combine = E::greater, $body)),
            (PoolOp::Min, dtype) => with_ordered!(dtype, E => with_combining!(@arm $T = E, $combine = E::lesser, $body)),
        }
    };
    (@arm $T:ident = $type:ty, $combine:ident = $function:expr, $body:expr) => {{
        type $T = $type;
        let $combine = $function;
        $body
    }};
}

pub(super) use with_combining;

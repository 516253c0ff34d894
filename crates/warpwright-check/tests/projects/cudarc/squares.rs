//! It has one fault, unless FIXED is set.
#![cfg(test)]

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const SOURCE: &str = r#"
extern "C" __global__ void square(const float* values, float* squares, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) squares[i] = values[i] * values[i];  // <- out-of-bounds
}
"#;

#[test]
fn squares() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let square = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?.load_function("square")?;
    let values = stream.clone_htod(&[1.0f32, 2.0, 3.0])?;
    let mut squares = stream.alloc_zeros::<f32>(if std::env::var_os("FIXED").is_some() { 3 } else { 2 })?;
    let mut launch = stream.launch_builder(&square);
    launch.arg(&values).arg(&mut squares).arg(&3i32);
    unsafe { launch.launch(LaunchConfig::for_num_elems(3)) }?;
    assert_eq!(stream.clone_dtoh(&squares)?, [1.0, 4.0, 9.0]);
    Ok(())
}

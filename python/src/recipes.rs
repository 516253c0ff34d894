//! The library's operations, built from Python's keyword arguments.

use std::sync::Arc;

use pyo3::prelude::*;
use warpwright::{Cast, Color, Convolve, Pipeline, Pool, PoolPart, Regress, Shape};

use crate::errors::{exception, value_error};
use crate::operation::Operation;
use crate::options::{Options, with};

/// An operation, by its own type where the binding needs more of it than its result.
pub enum Recipe {
    Plain(Arc<dyn warpwright::Operation>),
    Convolve(Arc<Convolve>),
    PoolPart(Arc<PoolPart>),
    Regress { filter: Arc<Regress>, residual: bool },
}

impl Recipe {
    pub fn new(name: &str, options: &Options) -> PyResult<Self> {
        let plain = |operation: Color| -> PyResult<Self> {
            Ok(Self::Plain(Arc::new(with(operation, options.optional_choice("dtype")?, Color::with_dtype))))
        };
        match name {
            "pool" => pool(options),
            "color" => plain(Color::new(options.choice("source")?, options.choice("target")?)),
            "color_matrix" => plain(Color::matrix(options.get("matrix")?)),
            "color_tables" => plain(Color::tables(options.get::<Vec<Vec<f32>>>("tables")?)),
            "convert" => Ok(Self::Plain(Arc::new(Cast::new(options.choice("dtype")?)))),
            "regress" => regress(options),
            "pipeline" => pipeline(options),
            _ => convolve(name, options),
        }
    }

    pub fn operation(&self) -> Arc<dyn warpwright::Operation> {
        match self {
            Self::Plain(operation) => operation.clone(),
            Self::Convolve(filter) => filter.clone(),
            Self::PoolPart(part) => part.clone(),
            Self::Regress { filter, .. } => filter.clone(),
        }
    }
}

fn pool(options: &Options) -> PyResult<Recipe> {
    let extent = |name| options.optional::<[usize; 2]>(name);
    let pool = Pool::new(options.choice("op")?, options.get::<[usize; 2]>("window")?);
    let pool = with(pool, extent("stride")?, Pool::with_stride);
    let pool = with(pool, extent("padding")?, Pool::with_padding);
    let pool = with(pool, extent("dilation")?, Pool::with_dilation);
    let pool = with(pool, options.optional("indices")?, Pool::with_indices).with_ceil(options.get("ceil")?);
    let Some([height, width, top, bottom, left, right]) = options.optional::<[usize; 6]>("part")? else {
        return Ok(Recipe::Plain(Arc::new(pool)));
    };
    let part = pool.part(Shape::new(height, width, 1), top..bottom, left..right);
    Ok(Recipe::PoolPart(Arc::new(part.map_err(|error| exception(error, "x"))?)))
}

fn convolve(name: &str, options: &Options) -> PyResult<Recipe> {
    let filter = match name {
        "blur" => {
            let [along_y, along_x] = options.get::<[f64; 2]>("sigma")?;
            with(Convolve::gaussian_xy(along_x, along_y), options.optional("radius")?, Convolve::with_radius)
        }
        "box" => {
            let [height, width] = options.get::<[usize; 2]>("size")?;
            Convolve::box_filter(height, width)
        }
        "sobel" => match options.get::<String>("axis")?.as_str() {
            "x" => Convolve::sobel_x(),
            "y" => Convolve::sobel_y(),
            other => return Err(value_error("axis", format!("{other:?} is unknown; use x or y"))),
        },
        _ => listed_taps(options)?.with_correlation(options.get("correlate")?),
    };
    let filter = filter.with_border(options.choice("border")?).with_constant(options.get("constant")?);
    Ok(Recipe::Convolve(Arc::new(with(filter, options.optional_choice("dtype")?, Convolve::with_dtype))))
}

fn listed_taps(options: &Options) -> PyResult<Convolve> {
    match (options.optional::<Vec<f64>>("rows")?, options.optional::<Vec<f64>>("columns")?) {
        (Some(rows), Some(columns)) => Ok(Convolve::new(rows, columns)),
        (Some(rows), None) => Ok(Convolve::rows(rows)),
        (None, Some(columns)) => Ok(Convolve::columns(columns)),
        (None, None) => Err(value_error("rows", "give taps for rows, for columns or for both")),
    }
}

fn regress(options: &Options) -> PyResult<Recipe> {
    let filter = match (options.optional("cutoff")?, options.optional::<[f64; 2]>("widths")?) {
        (Some(cutoff), None) => Regress::new(cutoff),
        (None, Some([cx, cy])) => Regress::from_widths(cx, cy),
        _ => return Err(value_error("cutoff", "give either a cutoff or widths")),
    };
    let [dx, dy] = options.get::<[f64; 2]>("spacing")?;
    let filter = filter.with_spacing(dx, dy).with_order(options.get("order")?);
    let filter = filter.with_robust(options.get("robust")?).with_fill(options.get("fill")?);
    let filter = with(filter, options.optional("passes")?, Regress::with_passes);
    let filter = with(filter, options.optional_choice("dtype")?, Regress::with_dtype);
    Ok(Recipe::Regress { filter: Arc::new(filter), residual: options.optional("residual")?.unwrap_or(false) })
}

fn pipeline(options: &Options) -> PyResult<Recipe> {
    let steps: Vec<Py<Operation>> = options.0.as_any().get_item("steps")?.extract()?;
    let operations = steps.iter().map(|step| step.get().recipe.operation());
    Ok(Recipe::Plain(Arc::new(operations.fold(Pipeline::new(), Pipeline::then_shared))))
}

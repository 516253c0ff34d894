//! Other libraries' arrays, borrowed through DLPack, through NumPy's array interface, or by address.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use dlpack_ffi::{DLDataTypeCode, DLDeviceType, DLManagedTensor};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpwright::DType;

use crate::axes::{ArrayLayout, Axes, other_layout};
use crate::errors::{type_error, value_error};

/// NumPy's `PyArrayInterface`, up to the last field that is used.
#[repr(C)]
struct ArrayInterface {
    two: c_int,
    rank: c_int,
    kind: u8,
    item_size: c_int,
    flags: c_int,
    shape: *const isize,
    strides: *const isize,
    data: *mut c_void,
}

const NOT_SWAPPED: c_int = 0x200;
const WRITEABLE: c_int = 0x400;

/// Where an array's values are. It keeps the array alive.
#[pyclass(frozen, module = "warpwright._native")]
pub struct View {
    /// The caller's name for the array.
    pub argument: String,
    pub address: usize,
    pub sizes: Vec<usize>,
    /// In bytes.
    pub strides: Vec<isize>,
    /// NumPy's letter for the kind of number.
    kind: u8,
    pub item_size: usize,
    swapped: bool,
    writable: bool,
    /// The GPU that holds the values, or `None` for the host.
    #[pyo3(get)]
    pub ordinal: Option<usize>,
    _owner: Py<PyAny>,
}

/// # Safety
/// `start` must point to `rank` values, unless that is zero.
unsafe fn axes<'a, T>(start: *const T, rank: i32) -> &'a [T] {
    // SAFETY: passed on to the caller.
    if rank > 0 { unsafe { std::slice::from_raw_parts(start, rank as usize) } } else { &[] }
}

fn packed_strides(sizes: &[usize], item_size: usize) -> Vec<isize> {
    let stride = |axis: usize| sizes[axis + 1..].iter().product::<usize>() * item_size;
    (0..sizes.len()).map(|axis| stride(axis) as isize).collect()
}

/// Borrows a NumPy array. Unlike DLPack, its own interface describes every array, whatever the strides.
#[pyfunction]
pub fn numpy_view(array: &Bound<PyAny>, argument: String) -> PyResult<View> {
    let capsule = array.getattr(pyo3::intern!(array.py(), "__array_struct__"))?.cast_into::<PyCapsule>()?;
    // SAFETY: the capsule owns a `PyArrayInterface`, with a size and a stride for each axis.
    let (interface, sizes, strides) = unsafe {
        let interface = capsule.pointer_checked(None)?.cast::<ArrayInterface>().as_ref();
        (interface, axes(interface.shape, interface.rank), axes(interface.strides, interface.rank))
    };
    Ok(View {
        argument,
        address: interface.data as usize,
        sizes: sizes.iter().map(|&size| size as usize).collect(),
        strides: strides.to_vec(),
        kind: interface.kind,
        item_size: interface.item_size as usize,
        swapped: interface.flags & NOT_SWAPPED == 0,
        writable: interface.flags & WRITEABLE != 0,
        ordinal: None,
        _owner: capsule.into_any().unbind(),
    })
}

/// Borrows a DLPack tensor. The capsule stays unconsumed, so that its own destructor releases the tensor.
#[pyfunction]
pub fn dlpack_view(capsule: Bound<PyCapsule>, argument: String) -> PyResult<View> {
    // SAFETY: a capsule of this name owns a `DLManagedTensor`, whose strides may be null.
    let (tensor, sizes, strides) = unsafe {
        let tensor = capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLManagedTensor>().as_ref().dl_tensor;
        let strides = (!tensor.strides.is_null()).then(|| axes(tensor.strides, tensor.ndim));
        (tensor, axes(tensor.shape, tensor.ndim), strides)
    };
    let ordinal = match tensor.device.device_type {
        DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost => None,
        DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged => Some(tensor.device.device_id as usize),
        _ => {
            return Err(value_error(&argument, "is neither on the CPU nor on an NVIDIA GPU; move it to one"));
        }
    };
    let kind = match DLDataTypeCode(tensor.dtype.code.into()) {
        _ if tensor.dtype.lanes != 1 => b'V',
        DLDataTypeCode::kDLInt => b'i',
        DLDataTypeCode::kDLUInt => b'u',
        DLDataTypeCode::kDLFloat => b'f',
        DLDataTypeCode::kDLBool => b'b',
        _ => b'V',
    };
    let sizes: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
    if tensor.data.is_null() && !sizes.contains(&0) {
        return Err(type_error(&argument, "has no memory of its own; pass a plain array"));
    }
    let item_size = usize::from(tensor.dtype.bits / 8) * usize::from(tensor.dtype.lanes);
    let in_bytes = |strides: &[i64]| strides.iter().map(|&step| step as isize * item_size as isize).collect();
    Ok(View {
        argument,
        address: tensor.data as usize + tensor.byte_offset as usize,
        strides: strides.map_or_else(|| packed_strides(&sizes, item_size), in_bytes),
        sizes,
        kind,
        item_size,
        swapped: false,
        writable: true,
        ordinal,
        _owner: capsule.into_any().unbind(),
    })
}

/// Borrows an `array` that is on a GPU. Its type is in NumPy's notation, such as `<f4`.
#[pyfunction]
pub fn device_view(
    array: Py<PyAny>,
    address: usize,
    ordinal: isize,
    sizes: Vec<usize>,
    strides: Vec<isize>,
    typestr: &str,
    argument: String,
) -> PyResult<View> {
    let (&[order, kind, ..], Some(Ok(item_size))) = (typestr.as_bytes(), typestr.get(2..).map(str::parse))
    else {
        return Err(type_error(&argument, format!("must hold numbers, not {typestr}")));
    };
    Ok(View {
        argument,
        address,
        sizes,
        strides,
        kind,
        item_size,
        swapped: order == b'>',
        writable: true,
        // An empty CuPy array may be on card -1.
        ordinal: Some(ordinal.max(0) as usize),
        _owner: array,
    })
}

/// NumPy's letter and name for each type.
pub fn numpy_type(dtype: DType) -> (u8, &'static str) {
    match dtype {
        DType::U8 => (b'u', "uint8"),
        DType::U16 => (b'u', "uint16"),
        DType::I16 => (b'i', "int16"),
        DType::I32 => (b'i', "int32"),
        DType::F16 => (b'f', "float16"),
        DType::F32 => (b'f', "float32"),
        _ => (b'f', "float64"),
    }
}

/// The type that NumPy describes by a letter and a size.
pub fn dtype_of(kind: u8, size: usize, argument: &str) -> PyResult<DType> {
    let matches = |dtype: &DType| numpy_type(*dtype).0 == kind && dtype.size() == size;
    DType::ALL.iter().copied().find(matches).ok_or_else(|| {
        let held = match kind {
            b'i' => format!("int{}", 8 * size),
            b'u' => format!("uint{}", 8 * size),
            b'b' => "bool".to_owned(),
            _ => "another type".to_owned(),
        };
        let known: Vec<&str> = DType::ALL.iter().map(|&dtype| numpy_type(dtype).1).collect();
        type_error(argument, format!("must hold one of {}, not {held}; convert it", known.join(", ")))
    })
}

#[pymethods]
impl View {
    /// Whether the memory holds an image as it is: in `layout`, or if `transposed` in the other one.
    fn is_image(&self, layout: &Bound<PyAny>, transposed: bool) -> PyResult<bool> {
        let axes = Axes::of_image(self.sizes.len(), ArrayLayout::of(layout)?, &self.argument)?;
        let layout = axes.layout.order();
        Ok(axes.pixels(self, self.dtype()?, if transposed { other_layout(layout) } else { layout }).is_some())
    }
}

impl View {
    pub fn dtype(&self) -> PyResult<DType> {
        dtype_of(self.kind, self.item_size, &self.argument)
    }

    /// The size and the stride of each axis along which there is a step to take.
    fn steps(&self) -> impl Iterator<Item = (usize, isize)> {
        self.sizes.iter().copied().zip(self.strides.iter().copied()).filter(|&(size, _)| size > 1)
    }

    /// Whether the values are aligned, in the machine's byte order, and at rising addresses.
    pub fn is_plain(&self) -> bool {
        let aligned = |offset: usize| offset.is_multiple_of(self.item_size);
        !self.swapped
            && aligned(self.address)
            && self.steps().all(|(_, stride)| usize::try_from(stride).is_ok_and(aligned))
    }

    /// Refuses an output that cannot be written, or whose values share memory with each other.
    pub fn check_writable(&self) -> PyResult<()> {
        if !self.writable {
            return Err(value_error(&self.argument, "is read-only; give a writable array"));
        }
        let mut steps: Vec<_> = self.steps().map(|(size, stride)| (stride.unsigned_abs(), size)).collect();
        steps.sort_unstable();
        let covered = steps.iter().try_fold(self.item_size, |covered, &(stride, size)| {
            (stride >= covered).then(|| covered.saturating_add(stride.saturating_mul(size - 1)))
        });
        let message = "has values that share memory, as a broadcast does; give an array of its own";
        covered.map(drop).ok_or_else(|| value_error(&self.argument, message))
    }

    /// Refuses an output that is not in the same place as the `input`.
    pub fn check_beside(&self, input: &Self) -> PyResult<()> {
        if self.ordinal == input.ordinal {
            return Ok(());
        }
        let place = |view: &Self| view.ordinal.map_or("the CPU".into(), |card| format!("cuda:{card}"));
        let message = format!("is on {}, but {} is on {}", place(self), input.argument, place(input));
        Err(value_error(&self.argument, message))
    }

    /// Whether the stretches of memory that two plain arrays span have a byte in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        ours.start < theirs.end && theirs.start < ours.end
    }

    fn span(&self) -> Range<usize> {
        let last: usize = self.steps().map(|(size, stride)| (size - 1) * stride.unsigned_abs()).sum();
        self.address..self.address + last + self.item_size
    }
}

//! A routine's matrices and vectors in memory, and what can be wrong with them.

use warpwright_sim::{Buffer, Call, Region};

use super::arithmetic::Dense;
use crate::device::copy::span_of;
use crate::device::failure::Refusal;
use crate::device::host_memory::is_simulated;
use crate::device::{Device, Served};
use crate::protocol::{CallBlas, Code, Element, Matrix, Routine};
use crate::report::Finding;
use crate::report::wording::{bytes, number};

impl Matrix {
    pub(super) fn scalar(name: char, address: u64, element: Element) -> Self {
        let name = name.into();
        Matrix {
            name,
            address,
            element,
            rows: 1,
            columns: 1,
            leading: 1,
            is_vector: true,
            is_transposed: false,
            stride: 0,
        }
    }

    pub(super) fn check_shape(&self) -> Result<(), Refusal> {
        let Matrix { rows, columns, leading, .. } = *self;
        let refusal = if rows < 0 || columns < 0 {
            Code::BLAS_INVALID_VALUE.because(format!("a dimension of {} is negative", self.title()))
        } else if !self.is_vector && leading < rows.max(1) {
            let reason = format!(
                "{} is stored with {rows} rows, and its leading dimension is {leading}",
                self.title()
            );
            let help = "cuBLAS stores matrices by columns: give the elements from one column to the next, before any transposition";
            Code::BLAS_INVALID_VALUE.because(reason).help(help)
        } else {
            return Ok(());
        };
        Err(refusal)
    }

    /// As cuBLAS's manual calls it.
    pub(super) fn title(&self) -> String {
        match char::from_u32(self.name).unwrap_or_default() {
            'α' => "alpha".into(),
            'β' => "beta".into(),
            '*' => "an array of pointers".into(),
            'r' => "the result".into(),
            name if self.is_vector => format!("vector {name}"),
            name => format!("matrix {name}"),
        }
    }

    /// Its rows and columns in the formula.
    pub(super) fn shape(&self) -> [usize; 2] {
        (if self.is_transposed { [self.columns, self.rows] } else { [self.rows, self.columns] })
            .map(|n| n as usize)
    }

    pub(super) fn elements(&self) -> usize {
        self.rows as usize * self.columns as usize
    }

    /// Each of its rows is a stored column.
    fn region(&self) -> Region {
        let [width, pitch] =
            [self.rows, self.leading].map(|count| u64::from(count.unsigned_abs()) * self.element.bytes());
        match self.columns as u64 {
            _ if pitch == 0 => Region::linear(self.address, width),
            columns if pitch == width => Region::linear(self.address, width.saturating_mul(columns)),
            rows => Region { address: self.address, width, rows, pitch },
        }
    }

    /// For each element of its region, in order, the index in a `Dense`. A negative increment goes backwards.
    fn indices(&self) -> impl Iterator<Item = usize> {
        let (rows, columns) = (self.rows as usize, self.columns as usize);
        (0..columns).flat_map(move |stored| {
            let column = if self.leading < 0 { columns - 1 - stored } else { stored };
            (0..rows)
                .map(move |row| if self.is_transposed { row * columns + column } else { column * rows + row })
        })
    }
}

impl Device<'_> {
    /// An operand that is at fault reads as zeros.
    pub(super) fn load(&mut self, call: Call, asked: &CallBlas, matrix: &Matrix) -> Served<Dense> {
        let mut dense = Dense::zeros(matrix.shape());
        let Some(buffer) = self.buffer_of(asked, matrix, "reads") else { return Ok(dense) };
        let region = matrix.region();
        let unwritten = self.gpu.uninitialized_bytes(region).unwrap_or(0);
        if unwritten > 0 && ![Routine::Copy, Routine::Swap].contains(&asked.routine) {
            self.report_unwritten(asked, matrix, &buffer, unwritten);
        }
        let mut stored = vec![0; (region.width * region.rows) as usize];
        self.gpu
            .read(call, region, &mut stored, region.width as usize)
            .map_err(|error| self.failure_from(error))?;
        // With an increment of 0, one element stands for all.
        for (index, bytes) in matrix.indices().zip(stored.chunks(matrix.element.bytes() as usize).cycle()) {
            dense.values[index] = matrix.element.decode(bytes);
        }
        Ok(dense)
    }

    pub(super) fn store(&mut self, call: Call, asked: &CallBlas, matrix: &Matrix, dense: &Dense) -> Served {
        if self.buffer_of(asked, matrix, "writes").is_none() {
            // The fault has been reported, and what follows from it need not be.
            let _ = self.gpu.set_initialized(matrix.address, true);
            return Ok(());
        }
        let region = matrix.region();
        let mut stored = vec![0; (region.width * region.rows) as usize];
        for (index, bytes) in matrix.indices().zip(stored.chunks_mut(matrix.element.bytes() as usize)) {
            matrix.element.encode(dense.values[index], bytes);
        }
        self.gpu.write(call, region, &stored, region.width as usize).map_err(|error| self.failure_from(error))
    }

    /// The buffer that holds an operand, unless that is empty or at fault, which is reported.
    pub(super) fn buffer_of(&mut self, asked: &CallBlas, matrix: &Matrix, verb: &str) -> Option<Buffer> {
        if matrix.elements() == 0 {
            return None;
        }
        let (tag, address, span) = (self.caller.tag, matrix.address, span_of(matrix.region()));
        let (deed, callers) = (format!("`{}` {verb}", self.reporter.api(tag)), self.reporter.callers(tag));
        let is_near =
            |buffer: &Buffer| is_simulated(address) || self.live_buffer_at(address).as_ref() == Some(buffer);
        let Some(buffer) = self.gpu.buffer_near(address).filter(is_near) else {
            self.health.kill(Code::ILLEGAL_ADDRESS);
            let message = format!("{deed} {} through a pointer that is not to device memory", matrix.title());
            let help = match matrix.title().as_str() {
                "alpha" | "beta" | "the result" => "pass a device pointer, or set CUBLAS_POINTER_MODE_HOST",
                _ => "allocate it with cudaMalloc, copy the values there, and pass that pointer",
            };
            self.reporter
                .add(Finding::error("invalid-pointer", message).at(&callers, "called here").help(help));
            return None;
        };
        let (name, offset) = (self.reporter.buffer_name(&buffer), address.wrapping_sub(buffer.address));
        let finding = if buffer.freed.is_some() {
            Finding::error("use-after-free", format!("{deed} {name} after it was freed"))
                .help("free it after its last use")
        } else if offset.saturating_add(span) > buffer.bytes {
            Finding::error("out-of-bounds", format!("{deed} outside {name}"))
                .note(format!("it covers {} from offset {}, and the buffer has {}", bytes(span), offset as i64, number(buffer.bytes)))
                .help("check the dimensions, the transpositions and the steps: cuBLAS stores matrices by columns")
        } else if !address.is_multiple_of(matrix.element.bytes()) {
            self.health.kill(Code::MISALIGNED);
            let message =
                format!("{deed} {name} at an address that is not a multiple of {}", matrix.element.bytes());
            Finding::error("misaligned", message).help("offset the pointer by whole elements")
        } else if self.is_out_of_reach(asked.ordinal as usize, buffer.address) {
            self.trespass(asked.ordinal as usize, &deed, &buffer)
        } else {
            return Some(buffer);
        };
        self.reporter.add(self.reporter.with_history(finding.at(&callers, describe(matrix)), &buffer));
        None
    }

    fn report_unwritten(&mut self, asked: &CallBlas, matrix: &Matrix, buffer: &Buffer, unwritten: u64) {
        let (tag, name) = (self.caller.tag, self.reporter.buffer_name(buffer));
        let message =
            format!("an uninitialised value from {name} reaches a result of `{}`", self.reporter.api(tag));
        let help = match matrix.name == asked.c.name {
            true => "the result is added to what is there: clear it first, or where there is a beta, pass 0",
            false => "CUDA does not clear new memory: write every element, and check the leading dimension",
        };
        let finding = Finding::error("uninitialized-read", message)
            .at(&self.reporter.callers(tag), describe(matrix))
            .note(format!("nothing wrote {} of it", bytes(unwritten)));
        self.reporter.add(self.reporter.with_history(finding.help(help), buffer));
    }
}

fn describe(matrix: &Matrix) -> String {
    let Matrix { rows, columns, leading, .. } = matrix;
    match matrix.is_vector {
        true if *columns == 1 => format!("as {}", matrix.title()),
        true => format!("{} has {columns} elements, with an increment of {leading}", matrix.title()),
        false => {
            format!("{} is stored as {rows}×{columns}, with a leading dimension of {leading}", matrix.title())
        }
    }
}

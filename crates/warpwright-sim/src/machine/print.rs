//! `printf` in a kernel. Like CUDA, it hands each conversion to the host's C library.

use std::ffi::CString;

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::locate::Addresses;
use crate::Cause;
use crate::ir::Strength;

/// Output beyond this is dropped until it is taken, as it is when a GPU's buffer is full.
pub const MAX_OUTPUT: usize = 64 << 20;
const MAX_CONVERSION: usize = 4096;

enum Argument {
    Int(i32),
    Long(i64),
    Double(f64),
    Text(CString),
}

/// `specification` must be one conversion that takes exactly this argument.
fn convert(specification: &[u8], argument: &Argument, output: &mut Vec<u8>) {
    let (mut buffer, format) = ([0u8; MAX_CONVERSION], CString::new(specification).unwrap_or_default());
    let (to, format) = (buffer.as_mut_ptr().cast(), format.as_ptr());
    // SAFETY: the buffer's size is passed, and `print` builds the specification from flags, digits and one
    // conversion that matches the argument.
    let length = unsafe {
        match argument {
            Argument::Int(value) => libc::snprintf(to, MAX_CONVERSION, format, *value),
            Argument::Long(value) => libc::snprintf(to, MAX_CONVERSION, format, *value),
            Argument::Double(value) => libc::snprintf(to, MAX_CONVERSION, format, *value),
            Argument::Text(text) => libc::snprintf(to, MAX_CONVERSION, format, text.as_ptr()),
        }
    };
    output.extend(&buffer[..(length.max(0) as usize).min(MAX_CONVERSION - 1)]);
}

impl<O: Observer> Exec<'_, '_, O> {
    fn fetch(&mut self, lane: usize, address: u64, bytes: usize) -> u64 {
        let mut data = Data::default();
        self.read(&Addresses::from_fn(|_| address), 1 << lane, bytes, Strength::Plain, &mut data);
        if let Some(unknown) = data.unknown {
            self.report_uninitialized(Cause::UninitializedResult, unknown.mark);
        }
        u64::from(data.words[0][lane]) | u64::from(data.words[1][lane]) << 32
    }

    /// A C string. It ends at a bad address too, since that reads as zero.
    pub fn string(&mut self, lane: usize, address: u64, limit: usize) -> Vec<u8> {
        let bytes = (0..limit as u64).map(|offset| self.fetch(lane, address.wrapping_add(offset), 1) as u8);
        bytes.take_while(|&byte| byte != 0).collect()
    }

    /// Returns the number of arguments used.
    pub fn print(&mut self, lane: usize, format: u64, mut arguments: u64) -> u64 {
        let (format, mut output, mut count) = (self.string(lane, format, usize::MAX), Vec::new(), 0);
        let mut next = |this: &mut Self, bytes: u64| {
            arguments = (arguments.wrapping_add(bytes - 1) & !(bytes - 1)).wrapping_add(bytes);
            count += 1;
            this.fetch(lane, arguments.wrapping_sub(bytes), bytes as usize)
        };
        let mut rest = format.into_iter().peekable();
        while let Some(byte) = rest.next() {
            if byte != b'%' || rest.next_if_eq(&b'%').is_some() {
                output.push(byte);
                continue;
            }
            let mut specification = vec![b'%'];
            while let Some(byte) = rest.next_if(|byte| b"-+ #.*0123456789".contains(byte)) {
                match byte {
                    b'*' => specification.extend((next(self, 4) as i32).to_string().bytes()),
                    _ => specification.push(byte),
                }
            }
            let size: Vec<u8> = std::iter::from_fn(|| rest.next_if(|byte| b"hlzjt".contains(byte))).collect();
            let Some(conversion) = rest.next() else { break };
            let argument = match conversion {
                b'c' => Argument::Int(next(self, 4) as i32),
                b'd' | b'i' | b'u' | b'o' | b'x' | b'X' if size.iter().all(|&size| size == b'h') => {
                    specification.extend(size.iter().take(2));
                    Argument::Int(next(self, 4) as i32)
                }
                b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                    specification.extend(b"ll");
                    Argument::Long(next(self, 8) as i64)
                }
                b'p' => Argument::Long(next(self, 8) as i64),
                b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                    Argument::Double(f64::from_bits(next(self, 8)))
                }
                b's' => {
                    let precision = String::from_utf8_lossy(&specification)
                        .split_once('.')
                        .and_then(|parts| parts.1.parse().ok());
                    let text = match next(self, 8) {
                        0 => b"(null)".to_vec(),
                        address => self.string(lane, address, precision.unwrap_or(MAX_CONVERSION)),
                    };
                    Argument::Text(CString::new(text).unwrap_or_default())
                }
                _ => {
                    output.extend(specification.into_iter().chain(size).chain([conversion]));
                    continue;
                }
            };
            specification.push(conversion);
            convert(&specification, &argument, &mut output);
        }
        if self.grid.run.output.len() < MAX_OUTPUT {
            self.grid.run.output.append(&mut output);
        }
        count
    }
}

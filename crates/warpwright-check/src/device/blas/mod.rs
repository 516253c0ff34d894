//! The routines of the stand-in cuBLAS. Each is work on a stream, computed here and not simulated.
//!
//! Its operands are checked as a kernel's accesses are, and like a kernel it fails only when it runs.

mod arithmetic;
mod operand;

use warpwright_sim::Call;

use super::backlog::Work;
use super::{Device, Served};
use crate::protocol::{CallBlas, Code, Element, Matrix, Routine, Scalar};
use crate::report::Finding;
use arithmetic::Dense;

/// The share of a card's peak rates that cuBLAS is taken to reach.
const EFFICIENCY: f64 = 0.75;

#[derive(Clone)]
pub struct Blas {
    asked: CallBlas,
    /// Alpha and beta, where they were read during the call.
    factors: [Option<f64>; 2],
}

impl Blas {
    /// The multiplications of one matrix of the batch.
    fn products(&self) -> u64 {
        let CallBlas { routine, a, c, .. } = self.asked;
        let columns = if routine == Routine::Product { c.shape()[1] } else { 1 };
        (a.elements() as u64).saturating_mul(columns as u64)
    }
}

impl Device<'_> {
    pub fn call_blas(&mut self, asked: CallBlas) -> Served {
        let lane = self.lane(asked.stream)?;
        [asked.a, asked.b, asked.c].iter().try_for_each(Matrix::check_shape)?;
        if asked.batches < 0 {
            return Err(Code::BLAS_INVALID_VALUE.because("the count of the batch is negative").into());
        }
        if asked.ordinal as usize != self.caller.ordinal || lane.ordinal != self.caller.ordinal {
            let reason = format!(
                "device {} is current, the handle belongs to device {} and its stream to device {}",
                self.caller.ordinal, asked.ordinal, lane.ordinal
            );
            let help =
                "create a handle and a stream for each device, and call cudaSetDevice before using them";
            return Err(Code::BLAS_EXECUTION_FAILED.because(reason).help(help).into());
        }
        if asked.c.elements() == 0 || asked.batches == 0 {
            return Ok(());
        }
        if asked.c.leading == 0 && asked.c.elements() > 1 {
            return Err(self.unsupported("a result with an increment of 0"));
        }
        if asked.returns_to_host {
            self.forbid_on_captured_stream(lane)?;
            self.await_backlog(self.backlog.delays(lane))?;
        }
        let mut factors = [None; 2];
        for (factor, Scalar { address, otherwise }) in factors.iter_mut().zip([asked.alpha, asked.beta]) {
            if address == 0 {
                *factor = Some(otherwise.into());
            } else if !asked.has_device_scalars {
                *factor = Some(asked.scalars.decode(&self.process.read_vec(address, asked.scalars.bytes())?));
            }
        }
        self.submit(lane, Work::Blas(Box::new(Blas { asked, factors })))?;
        if asked.returns_to_host { self.synchronize_stream(lane) } else { Ok(()) }
    }

    pub(super) fn run_blas(&mut self, call: Call, blas: &Blas) -> Served {
        let CallBlas { a, b, c, batches, is_indirect, returns_to_host, .. } = blas.asked;
        let elements = (a.elements() + b.elements() + c.elements()) as u64;
        let (products, batches) = (blas.products(), batches as u64);
        let lanes =
            if c.element == Element::Double { self.card.f64_lanes.max(1) } else { self.card.f32_lanes };
        let arithmetic =
            products as f64 / f64::from(self.card.multiprocessors * lanes * self.card.clock_mhz) / 1e6;
        let traffic = (elements * c.element.bytes()) as f64 / f64::from(self.card.memory_gb_per_s) / 1e9;
        self.events.pass_time(batches as f64 * arithmetic.max(traffic) / EFFICIENCY);

        let is_computed =
            self.afford_routine(products.saturating_mul(batches), elements.saturating_mul(batches));
        if returns_to_host {
            self.stop_before_trusting_results()?;
        }
        // Past the budget, the pointers of a batch may be wrong.
        if !is_computed && is_indirect {
            return Ok(());
        }
        let pulled = self.pull(self.host_memory.registered_hull())?;
        let factors = if is_computed { Some(self.factors_of(call, blas)?) } else { None };
        for index in 0..batches {
            let [a, b, c] = [a, b, c].map(|matrix| self.member_of_batch(call, &blas.asked, matrix, index));
            let asked = CallBlas { a: a?, b: b?, c: c?, ..blas.asked };
            match factors {
                Some(factors) => self.compute(call, &asked, factors)?,
                None => self.skip(&asked),
            }
        }
        self.push(pulled)
    }

    fn factors_of(&mut self, call: Call, Blas { asked, factors }: &Blas) -> Served<[f64; 2]> {
        let [alpha, beta] =
            [(factors[0], asked.alpha, 'α'), (factors[1], asked.beta, 'β')].map(|(known, at, name)| {
                let scalar = Matrix::scalar(name, at.address, asked.scalars);
                known.map_or_else(|| Ok(self.load(call, asked, &scalar)?.values[0]), Served::Ok)
            });
        Ok([alpha?, beta?])
    }

    fn member_of_batch(
        &mut self,
        call: Call,
        asked: &CallBlas,
        matrix: Matrix,
        index: u64,
    ) -> Served<Matrix> {
        let address = if asked.is_indirect {
            // A double has the size of a pointer.
            let pointer = Matrix::scalar('*', matrix.address.wrapping_add(8 * index), Element::Double);
            self.load(call, asked, &pointer)?.values[0].to_bits()
        } else {
            matrix
                .address
                .wrapping_add(matrix.stride.wrapping_mul(index).wrapping_mul(matrix.element.bytes()))
        };
        Ok(Matrix { address, ..matrix })
    }

    /// As in BLAS, an operand whose factor is zero is not read.
    fn compute(&mut self, call: Call, asked: &CallBlas, [alpha, beta]: [f64; 2]) -> Served {
        let CallBlas { routine, a, b, c, .. } = asked;
        self.need_memory(16 * (a.elements() + b.elements() + c.elements()) as u64)?;
        let mut result = Dense::zeros(c.shape());
        match routine {
            Routine::Product => {
                self.report_aliasing(asked);
                if alpha != 0.0 {
                    result.add(alpha, &self.load(call, asked, a)?.times(&self.load(call, asked, b)?));
                }
                if beta != 0.0 {
                    result.add(beta, &self.load(call, asked, c)?);
                }
            }
            Routine::Sum => {
                for (factor, matrix) in
                    [(alpha, a), (beta, b)].into_iter().filter(|&(factor, _)| factor != 0.0)
                {
                    result.add(factor, &self.load(call, asked, matrix)?);
                }
            }
            Routine::Copy => result = self.load(call, asked, a)?,
            Routine::Swap => {
                let other = self.load(call, asked, c)?;
                result = self.load(call, asked, a)?;
                self.store(call, asked, a, &other)?;
            }
            _ => result.values[0] = self.load(call, asked, a)?.reduce(*routine),
        }
        if asked.returns_to_host {
            let mut bytes = vec![0; c.element.bytes() as usize];
            c.element.encode(result.values[0], &mut bytes);
            return Ok(self.process.write(c.address, &bytes)?);
        }
        self.store(call, asked, c, &result)
    }

    /// Past the budget, only the bounds are checked.
    fn skip(&mut self, asked: &CallBlas) {
        for matrix in [asked.a, asked.b].iter().filter(|matrix| matrix.address != 0) {
            self.buffer_of(asked, matrix, "reads");
        }
        if let Some(buffer) = self.buffer_of(asked, &asked.c, "writes") {
            let _ = self.gpu.set_initialized(buffer.address, false);
        }
    }

    fn report_aliasing(&mut self, CallBlas { a, b, c, .. }: &CallBlas) {
        let is_result =
            |input: &&Matrix| input.address == c.address && input.elements() > 0 && c.elements() > 1;
        if let Some(input) = [a, b].into_iter().find(is_result) {
            let tag = self.caller.tag;
            let message = format!("`{}` writes its result over {}", self.reporter.api(tag), input.title());
            let finding =
                Finding::error("race", message).at(&self.reporter.callers(tag), "they are the same memory");
            self.reporter.add(
                finding.help("a product cannot be formed in place: give the result a buffer of its own"),
            );
        }
    }
}

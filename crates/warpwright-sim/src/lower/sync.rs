//! Barriers, fences and warp-wide instructions.

use super::{Lowered, Lowering, UNSUPPORTED};
use crate::ir::{Barrier, BarrierKind, Collective, Fence, MemoryOrder, Op, Special};
use crate::ptx::Type;

impl Lowering<'_> {
    pub fn fence(&mut self) -> Lowered {
        self.flag("sc");
        let order = self.memory_order().unwrap_or(MemoryOrder::BOTH);
        let scope = self.scope().ok_or(UNSUPPORTED)?;
        self.emit(Op::Fence(Fence { scope, order }), &[], &[]);
        Ok(())
    }

    pub fn launch_dependency(&mut self) -> Lowered {
        let op = self.choice(&[("wait", Op::AwaitLaunch), ("launch_dependents", Op::TriggerLaunch)]);
        self.emit(op.ok_or(UNSUPPORTED)?, &[], &[]);
        Ok(())
    }

    /// `bar` is `barrier.aligned`.
    pub fn barrier(&mut self, aligned: bool) -> Lowered {
        if self.flag("warp") && self.flag("sync") {
            let mask = self.source_word(0)?;
            self.emit(Op::Collective(Collective::Sync), &[], &[mask]);
            return Ok(());
        }
        self.flag("cta");
        let aligned = self.flag("aligned") || aligned;
        let reduces = self.flag("red");
        let kind = match reduces {
            true => self.choice(&[
                ("popc", BarrierKind::Count),
                ("and", BarrierKind::All),
                ("or", BarrierKind::Any),
            ]),
            false => self.choice(&[("sync", BarrierKind::Sync), ("arrive", BarrierKind::Arrive)]),
        };
        let barrier = Op::Barrier(Barrier { kind: kind.ok_or(UNSUPPORTED)?, aligned });
        let first = usize::from(reduces);
        let number = self.source_word(first)?;
        let counted = self.operands.len() > 1 + 2 * first;
        let threads = if counted { self.source_word(first + 1)? } else { self.word(0) };
        if !reduces {
            self.emit(barrier, &[], &[number, threads]);
            return Ok(());
        }
        self.ty()?;
        let vote = self.predicate(2 + usize::from(counted))?;
        let [total, zero, ..] = self.produce(barrier, 1, &[number, threads, vote]);
        self.result([total, zero])
    }

    pub fn collective(&mut self, name: &str) -> Lowered {
        use Collective::*;
        let ty = self.ty()?;
        if name == "activemask" {
            let [mask, zero, ..] = self.produce(Op::Special(Special::ActiveMask), 1, &[]);
            return self.result([mask, zero]);
        }
        let collective = match name {
            "shfl" => self.choice(&[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)]),
            "vote" => self.choice(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)]),
            "match" => self.choice(&[("any", MatchAny), ("all", MatchAll)]),
            _ => Some(Reduce(self.combination(ty)?)).filter(|_| ty.bits == 32 && !ty.is_float()),
        };
        let collective = collective.filter(|_| self.flag("sync")).ok_or(UNSUPPORTED)?;
        let [low, high] = self.source(1, if name == "vote" { Type::PREDICATE } else { ty })?;
        let inputs = match name {
            "shfl" => [self.source_word(4)?, low, self.source_word(2)?, self.source_word(3)?],
            _ => [self.source_word(2)?, low, if ty.bits == 64 { high } else { self.word(0) }, self.word(0)],
        };
        let [value, predicate, ..] = self.produce(Op::Collective(collective), 2, &inputs);
        self.result_pair(value, predicate)
    }
}

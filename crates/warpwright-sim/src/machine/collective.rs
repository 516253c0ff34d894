//! Shuffles, votes and the other instructions that lanes of a warp take part in together.

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::taint::{Mark, Origin, Unknown};
use super::warp::{Group, Wait};
use crate::Cause;
use crate::alu::combine::combine;
use crate::alu::row::{Row, first_lane, lanes, truth};
use crate::ir::{Collective, Instruction, Op};

/// Which lanes complete a collective.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quorum {
    /// All that its mask names, with that mask. Those with another mask may be at an earlier collective.
    SameMask,
    AnyMask,
    Whoever,
}

/// Splits lanes into those that gave the same mask.
fn teams(mut rest: u32, masks: &Row) -> impl Iterator<Item = (u32, u32)> {
    std::iter::from_fn(move || {
        let mask = masks[first_lane(rest)];
        let team = Row::lanes_where(|lane| masks[lane] == mask) & rest;
        rest &= !team;
        (team != 0).then_some((mask, team))
    })
}

impl<O: Observer> Exec<'_, '_, O> {
    pub fn collective(&mut self, step: &Instruction<u16>, collective: Collective) -> Option<()> {
        self.require_initialized(&step.inputs()[..1], Cause::UninitializedBranch);
        let (active, inputs) = (self.file.active, self.collect(step.inputs()));
        if teams(active, &inputs.words[0]).any(|(mask, _)| mask & self.warp.live & !active != 0) {
            self.warp.park(self.pc, active, Wait::Collective);
            self.resolve_collectives(false);
            return None;
        }
        let results = self.perform(collective, active, &inputs);
        self.deliver(step.outputs(), &results);
        Some(())
    }

    /// Completes one waiting collective whose lanes have all come, possibly to different instructions of one
    /// kind. With `force` no more can come, so it reports one and completes it with the lanes that there are.
    pub fn resolve_collectives(&mut self, force: bool) -> bool {
        let code = &self.grid.program.code;
        let kind = |group: &Group| match code[group.pc as usize].op {
            Op::Collective(collective) if group.wait == Wait::Collective => Some(collective),
            _ => None,
        };
        let waiting: Vec<_> =
            self.warp.groups.iter().filter_map(|group| Some((kind(group)?, *group))).collect();
        let quorums = [Quorum::SameMask, Quorum::AnyMask, Quorum::Whoever];
        for quorum in quorums.into_iter().filter(|&quorum| force || quorum == Quorum::SameMask) {
            for &(collective, first) in &waiting {
                let groups = waiting.iter().filter(|other| other.0 == collective).map(|other| other.1);
                let (arrived, inputs) = self.collect_groups(groups.clone());
                let complete = teams(arrived, &inputs.words[0]).filter(|(mask, team)| match quorum {
                    Quorum::SameMask => mask & self.warp.live & !team == 0,
                    Quorum::AnyMask => mask & self.warp.live & !arrived == 0,
                    Quorum::Whoever => true,
                });
                let ready = complete.fold(0, |ready, (_, team)| ready | team);
                if ready & first.lanes == 0 {
                    continue;
                }
                self.pc = first.pc;
                // The matrix step that follows a `WholeWarp` makes its own report.
                if quorum == Quorum::Whoever && collective != Collective::WholeWarp {
                    self.report(
                        Cause::WrongMask { mask: inputs.words[0][first_lane(first.lanes)], arrived },
                        first.lanes,
                        None,
                    );
                }
                let results = self.perform(collective, ready, &inputs);
                for group in groups.filter(|group| group.lanes & ready != 0) {
                    self.activate(group.lanes & ready);
                    self.deliver(code[group.pc as usize].outputs(), &results);
                }
                self.warp.release(ready);
                return true;
            }
        }
        false
    }

    fn collect_groups(&mut self, groups: impl Iterator<Item = Group>) -> (u32, Data) {
        let (mut arrived, mut inputs) = (0, Data::default());
        for group in groups {
            self.activate(group.lanes);
            let (own, mask) = (
                self.collect(self.grid.program.code[group.pc as usize].inputs()),
                Row::from_mask(group.lanes),
            );
            inputs.words.iter_mut().zip(&own.words).for_each(|(all, own)| all.blend(own, &mask));
            if let Some(own) = own.unknown {
                let all = inputs.unknown.get_or_insert_default();
                all.bits.iter_mut().zip(&own.bits).for_each(|(all, own)| all.blend(own, &mask));
                all.mark.merge(own.mark);
            }
            arrived |= group.lanes;
        }
        (arrived, inputs)
    }

    /// The inputs are the mask and then the operands. The results are a value and a predicate.
    fn perform(&mut self, collective: Collective, present: u32, inputs: &Data) -> Data {
        let (masks, mut results) = (&inputs.words[0], Data::default());
        if collective == Collective::WholeWarp {
            return results;
        }
        for (mask, team) in teams(present, masks) {
            if team & !mask != 0 {
                self.report(Cause::WrongMask { mask, arrived: team }, team & !mask, None);
            }
            match collective {
                Collective::Sync => {
                    let came = mask & present | team;
                    let named = came | mask & !self.warp.live;
                    self.tell(|observer, actor| observer.warp_synced(actor, named, came));
                }
                Collective::Up | Collective::Down | Collective::Butterfly | Collective::Index => {}
                _ => poll_team(collective, team, mask & present, inputs, &mut results),
            }
        }
        if matches!(collective, Collective::Up | Collective::Down | Collective::Butterfly | Collective::Index)
        {
            self.shuffle(collective, present, inputs, &mut results);
        }
        if collective != Collective::Sync {
            self.tell(|observer, actor| observer.lanes_met(actor, present, masks));
        }
        results
    }

    fn shuffle(&mut self, collective: Collective, present: u32, inputs: &Data, results: &mut Data) {
        let [masks, values, distances, clamps] = &inputs.words;
        let mut sources = Row::ZERO;
        for lane in 0..32 {
            let (own, distance, segment) =
                (lane as i32, distances[lane] as i32 & 31, clamps[lane] as i32 >> 8 & 31);
            let limit = own & segment | clamps[lane] as i32 & 31 & !segment;
            let source = match collective {
                Collective::Up => own - distance,
                Collective::Down => own + distance,
                Collective::Butterfly => own ^ distance,
                _ => own & segment | distance & !segment,
            };
            let inside = if collective == Collective::Up { source >= limit } else { source <= limit };
            (sources[lane], results.words[1][lane]) =
                (if inside { source } else { own } as u32, truth(inside));
        }
        let moved = |row: &Row| Row::from_fn(|lane| row[sources[lane] as usize % 32]);
        let from = |set: u32| Row::lanes_where(|lane| set >> (sources[lane] % 32) & 1 != 0) & present;
        results.words[0] = moved(values);
        if let Some(unknown) = &inputs.unknown {
            let mut result = Unknown {
                mark: Mark { computed: from(unknown.mark.computed), ..unknown.mark },
                ..Unknown::default()
            };
            result.bits[0] = moved(&unknown.bits[1]);
            results.unknown = Some(Box::new(result));
        }
        // A lane that takes no part has no value to give.
        if let lanes @ 1.. = if present == u32::MAX { 0 } else { from(!present) } {
            let (absent, unknown) = (Row::from_mask(lanes), results.unknown.get_or_insert_default());
            results.words[0].blend(&Row::ZERO, &absent);
            unknown.bits[0].blend(&absent, &absent);
            let named = Row::lanes_where(|lane| masks[lane] >> (sources[lane] % 32) & 1 != 0) & lanes;
            let origin = Origin { outside_mask: named == 0, ..self.origin(first_lane(lanes), 0) };
            unknown.mark.merge(Mark { lanes, computed: 0, origin });
        }
    }
}

/// Gives the lanes of `team` the result of a vote, match or reduction over `members`.
fn poll_team(collective: Collective, team: u32, members: u32, inputs: &Data, results: &mut Data) {
    let [_, low, high, _] = &inputs.words;
    let alike =
        |own: usize| Row::lanes_where(|lane| (low[lane] == low[own]) & (high[lane] == high[own])) & members;
    let ayes = low.mask() & members;
    let common = match collective {
        Collective::All => truth(ayes == members),
        Collective::Any => truth(ayes != 0),
        Collective::Uniform => truth(ayes == 0 || ayes == members),
        Collective::Ballot => ayes,
        Collective::Reduce(operation) => {
            let values = lanes(members).map(|lane| u64::from(low[lane]));
            values.reduce(|total, value| combine(operation, 32, total, [value, 0])).unwrap_or(0) as u32
        }
        _ => members & truth(alike(first_lane(team)) == members),
    };
    for lane in lanes(team) {
        results.words[0][lane] = if collective == Collective::MatchAny { alike(lane) } else { common };
        results.words[1][lane] = truth(common != 0);
    }
    if let Some(unknown) = inputs.unknown.as_ref().filter(|unknown| unknown.mark.lanes & members != 0) {
        let bits =
            Row::splat(if collective == Collective::Ballot { unknown.mark.lanes & members } else { !0 });
        let result = results.unknown.get_or_insert_default();
        result.bits[..2].iter_mut().for_each(|row| row.blend(&bits, &Row::from_mask(team)));
        result.mark.merge(Mark { lanes: team, computed: team, ..unknown.mark });
    }
}

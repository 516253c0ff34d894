//! Several cards in one simulator: which of them a buffer is on, and which may reach another's.
//!
//! A card is known by its ordinal, the number that `cudaSetDevice` takes.

use std::collections::{HashMap, HashSet};

use warpwright_sim::{Action, Buffer};

use super::backlog::Work;
use super::launch::Order;
use super::streams::Lane;
use super::{Device, Served};
use crate::protocol::Code;
use crate::report::Finding;

pub struct Cards {
    /// The card of each live buffer of device memory, by its address.
    owners: HashMap<u64, usize>,
    /// The card that was current when a managed or pinned buffer was allocated. All can reach it.
    allocators: HashMap<u64, usize>,
    /// The bytes that the program has allocated on each.
    used: Vec<u64>,
    /// The first of each pair may reach the second's memory.
    peers: HashSet<(usize, usize)>,
}

impl Cards {
    pub fn new(count: usize) -> Self {
        Cards {
            owners: HashMap::new(),
            allocators: HashMap::new(),
            used: vec![0; count],
            peers: HashSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.used.len()
    }

    pub(super) fn owner(&self, buffer: u64) -> Option<usize> {
        self.owners.get(&buffer).copied()
    }

    pub(super) fn adopt(&mut self, ordinal: usize, buffer: u64, bytes: u64) {
        self.owners.insert(buffer, ordinal);
        self.used[ordinal] += bytes;
    }

    pub(super) fn note_shared(&mut self, ordinal: usize, buffer: u64) {
        self.allocators.insert(buffer, ordinal);
    }

    /// The card whose reset frees a buffer.
    pub(super) fn allocator(&self, buffer: u64) -> usize {
        self.owner(buffer).or(self.allocators.get(&buffer).copied()).unwrap_or(0)
    }

    pub(super) fn disown(&mut self, buffer: &Buffer) {
        self.allocators.remove(&buffer.address);
        if let Some(ordinal) = self.owners.remove(&buffer.address) {
            self.used[ordinal] -= buffer.bytes;
        }
    }

    pub(super) fn forget_peers_of(&mut self, ordinal: usize) {
        self.peers.retain(|&(from, to)| from != ordinal && to != ordinal);
    }
}

impl Device<'_> {
    /// The card that the program means by a number.
    pub fn ordinal(&self, device: i32) -> Served<usize> {
        let count = self.cards.count();
        usize::try_from(device).ok().filter(|&ordinal| ordinal < count).ok_or_else(|| {
            let simulated = if count == 1 { "0 is".into() } else { format!("0 to {} are", count - 1) };
            let refusal = Code::INVALID_DEVICE
                .because(format!("it names device {device}, and only {simulated} simulated"));
            refusal.help("ask cudaGetDeviceCount first, or simulate more cards with --devices").into()
        })
    }

    pub fn free_bytes(&self, ordinal: usize) -> u64 {
        self.gpu.free_bytes().min(self.card.memory_bytes.saturating_sub(self.cards.used[ordinal]))
    }

    /// The card of the memory at an address. For the host's, it is the caller's.
    pub fn card_of_memory(&self, address: u64) -> usize {
        let buffer = self.live_buffer_at(address);
        buffer.and_then(|buffer| self.cards.owner(buffer.address)).unwrap_or(self.caller.ordinal)
    }

    pub fn set_peer_access(&mut self, peer: i32, is_enabled: bool) -> Served {
        let pair @ (own, peer) = (self.caller.ordinal, self.ordinal(peer)?);
        let refusal = match is_enabled {
            true if own == peer => Code::PEER_UNSUPPORTED.because("the peer is the current device"),
            true if !self.cards.peers.insert(pair) => Code::PEER_ALREADY_ENABLED
                .because(format!("device {own} has access to device {peer} already")),
            false if !self.cards.peers.remove(&pair) => {
                Code::PEER_NOT_ENABLED.because(format!("device {own} has no access to device {peer}"))
            }
            _ => return Ok(()),
        };
        Err(refusal.into())
    }

    /// Whether a buffer is on another card, and closed to this one.
    pub(super) fn is_out_of_reach(&self, ordinal: usize, buffer: u64) -> bool {
        let is_peer = |owner| self.cards.peers.contains(&(ordinal, owner));
        let is_open = |owner| self.pools.admits(buffer, ordinal).unwrap_or_else(|| is_peer(owner));
        self.cards.owner(buffer).is_some_and(|owner| owner != ordinal && !is_open(owner))
    }

    /// For an access that `is_out_of_reach`, which kills a kernel. `deed` names the kernel and a verb.
    pub(super) fn trespass(&mut self, ordinal: usize, deed: &str, buffer: &Buffer) -> Finding {
        self.health.kill(Code::ILLEGAL_ADDRESS);
        let (name, owner) = (self.reporter.buffer_name(buffer), self.cards.owners[&buffer.address]);
        let message =
            format!("{deed} {name}, which is on device {owner}, from device {ordinal} without peer access");
        let permission = match self.pools.admits(buffer.address, ordinal) {
            Some(_) => "open its pool to that device with cudaMemPoolSetAccess".into(),
            None => format!("call cudaDeviceEnablePeerAccess({owner}, 0) while device {ordinal} is current"),
        };
        let help =
            format!("choose the device with cudaSetDevice first, copy the data across, or {permission}");
        Finding::error("invalid-pointer", message).help(help)
    }

    /// For the launch that has just run.
    pub(super) fn report_trespasses(&mut self, order: &Order) {
        if self.cards.count() == 1 {
            return;
        }
        for (address, access) in self.gpu.latest_accesses(|at| self.is_out_of_reach(order.entry.ordinal, at))
        {
            let Some(buffer) = self.live_buffer_at(address) else { continue };
            let verb = if access.action == Action::Read { "reads" } else { "writes" };
            let finding = self
                .trespass(order.entry.ordinal, &format!("`{}` {verb}", order.entry.name), &buffer)
                .at(&self.reporter.lines_of(&access), format!("{verb} it here"))
                .context(
                    &self.reporter.callers(order.call.tag),
                    format!("launched on device {}", order.entry.ordinal),
                );
            self.reporter.add(self.reporter.with_history(finding, &buffer));
        }
    }

    /// The simulator knows one legacy stream, the first card's. This gives the others the same order.
    pub(super) fn follow_legacy_order(&mut self, lane: Lane) {
        if lane.ordinal == 0 || !lane.is_blocking {
            return;
        }
        let is_partner = |other: &Lane| other.is_blocking && other.is_legacy != lane.is_legacy;
        for other in self.streams.busy_on(lane.ordinal).filter(is_partner) {
            if !self.gpu.is_synchronized(other.stream) {
                self.gpu.record_event(self.streams.relay, other.stream);
                self.gpu.wait_event(lane.stream, self.streams.relay);
            }
        }
    }

    /// Submits a copy between two cards that has no stream of its own. CUDA puts it after all the earlier work of
    /// both, and before all the later.
    pub(super) fn submit_between_cards(&mut self, lane: Lane, ordinals: [usize; 2], copy: Work) -> Served {
        let is_concerned = |other: &Lane| ordinals.contains(&other.ordinal) && !self.is_recording(*other);
        let others: Vec<_> = self.streams.all().filter(is_concerned).collect();
        self.order_streams(&others, &[lane])?;
        self.submit(lane, copy)?;
        self.order_streams(&[lane], &others)
    }

    fn order_streams(&mut self, earlier: &[Lane], later: &[Lane]) -> Served {
        for &lane in earlier {
            let point = self.gpu.create_event();
            self.queue(lane, Work::Record(point))?;
            later.iter().try_for_each(|&lane| self.queue(lane, Work::Wait(point)))?;
        }
        Ok(())
    }
}

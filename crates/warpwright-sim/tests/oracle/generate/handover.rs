//! Sixteen bytes pass from thread to thread, by every means of ordering that there is.

use super::builder::{Actor, Builder, FINISH, Place, Who};

pub fn handover(code: &mut Builder) {
    let one_block = code.blocks == 1 || code.random.percent(40);
    let (cell, hot) = (code.reserve(16, one_block), code.random.within(0..16));
    let mut owner = code.actor();
    visit(code, owner, cell, hot);
    for hops_left in (0..code.random.within(1..4)).rev() {
        let next = if one_block { code.actor_in(owner.block) } else { code.actor() };
        let (same_block, same_warp) = (owner.block == next.block, owner.thread / 32 == next.thread / 32);
        match code.random.within(0..4) {
            _ if owner == next => {}
            0 if same_block => block_barrier(code, owner),
            1 | 2 if same_block && same_warp => warp_barrier(code, owner, next),
            1 | 2 if same_block && code.named_barriers < 15 => named_barrier(code, owner, next),
            _ => flag(code, owner, next, cell.plus(hot)),
        }
        owner = next;
        // A thread in the middle may just pass it on.
        if hops_left == 0 || code.random.percent(60) {
            visit(code, owner, cell, hot);
        }
    }
}

/// The last thing in a program: some threads leave, and a barrier of the others stands between their accesses.
pub fn early_exit(code: &mut Builder) {
    let leaver = code.actor();
    let stayer = code.actor_in(leaver.block);
    let (cell, hot) = (code.reserve(16, true), code.random.within(0..16));
    let same_warp = leaver.thread / 32 == stayer.thread / 32;
    visit(code, leaver, cell, hot);
    let whole_warp = !same_warp && code.random.percent(50);
    code.run(if whole_warp { code.warp_of(leaver) } else { leaver.into() }, FINISH);
    match (same_warp, code.slips()) {
        (true, false) if code.random.percent(50) => code.sync_lanes(code.warp_of(stayer), 0..32),
        (_, false) => code.run(code.block_of(stayer), "bar.sync 0;"),
        // These two do not wait for the thread that left.
        (true, true) if stayer.thread < leaver.thread => {
            code.sync_lanes(code.warp_of(stayer), 0..leaver.thread % 32)
        }
        (true, true) => {}
        (false, true) => code.run(code.warp_of(stayer), "bar.sync 0, 32;"),
    }
    visit(code, stayer, cell, hot);
}

fn visit(code: &mut Builder, owner: Actor, cell: Place, hot: u32) {
    for _ in 0..code.random.within(1..3) {
        let access = code.touch(cell, hot);
        code.run(owner, &access);
    }
}

fn block_barrier(code: &mut Builder, member: Actor) {
    let barrier = code.barrier();
    code.run(code.block_of(member), barrier);
}

fn warp_barrier(code: &mut Builder, from: Actor, to: Actor) {
    let (low, high) = (from.thread.min(to.thread) % 32, from.thread.max(to.thread) % 32);
    let warp = code.warp_of(from);
    if code.slips() {
        code.sync_lanes(warp.clone(), 0..high);
        code.sync_lanes(warp, high..32);
    } else if high - low > 1 && code.random.percent(30) {
        // A lane in between meets first the one and then the other.
        let mut halves = [low..low + 2, low + 1..high + 1];
        if (from.thread > to.thread) != code.slips() {
            halves.reverse();
        }
        halves.into_iter().for_each(|lanes| code.sync_lanes(warp.clone(), lanes));
    } else {
        let lanes = code.random.pick(&[0..32, low..high + 1]);
        code.sync_lanes(warp, lanes);
    }
}

fn named_barrier(code: &mut Builder, from: Actor, to: Actor) {
    code.named_barriers += 1;
    let name = code.named_barriers;
    let (from, to) = if code.slips() { (to, from) } else { (from, to) };
    let signal = code.random.pick(&["arrive", "arrive", "sync"]);
    code.run(code.warp_of(from), &format!("barrier.{signal} {name}, 64;"));
    code.run(code.warp_of(to), &format!("barrier.sync {name}, 64;"));
    // One statement, since nothing that waits for the first warp may come between the two.
    let both = code.statements.split_off(code.statements.len() - 2);
    code.statements.push(both.join("\n"));
}

/// A word that counts up from zero.
#[derive(Clone, Copy)]
struct Flag {
    place: Place,
    one_block: bool,
}

fn flag(code: &mut Builder, from: Actor, to: Actor, data: Place) {
    let relay = code.random.percent(25).then(|| code.actor());
    let one_block = from.block == to.block && relay.is_none_or(|relay| relay.block == to.block);
    let flag = Flag { place: code.reserve(4, one_block), one_block };
    release(code, from, flag, data);
    if let Some(relay) = relay {
        poll(code, relay, flag, 1, ".relaxed");
        let order = code.order(".relaxed", one_block);
        let pass_on = match code.slips() {
            true => code.store_of(flag.place, 4, &order, "mov.u32 %v#, 2;"),
            false => code.increment(flag.place, 4, &order),
        };
        code.run(relay, &pass_on);
    }
    acquire(code, to, flag, if relay.is_some() { 2 } else { 1 });
}

fn release(code: &mut Builder, from: Actor, flag: Flag, data: Place) {
    let (fence, mate) = (code.fence(flag.one_block), code.actor_in(from.block));
    let (writer, order) = match code.random.within(0..7) {
        0 | 1 => (from, if code.slips() { ".relaxed" } else { ".release" }),
        2 => {
            let order = code.order(".release", flag.one_block);
            let place = if code.slips() { code.reserve(4, false) } else { flag.place };
            let head = code.store_of(place, 4, &order, "mov.u32 %v#, 0;");
            code.run(from, &head);
            (from, ".relaxed")
        }
        3 => {
            code.run(from, &fence);
            block_barrier(code, from);
            (mate, ".relaxed")
        }
        4 => {
            block_barrier(code, from);
            code.run(mate, &fence);
            (mate, ".relaxed")
        }
        _ => {
            code.run(from, &fence);
            (from, ".relaxed")
        }
    };
    if code.slips() {
        let too_late = code.store(data, 1, "");
        code.run(from, &too_late);
    }
    let scoped = code.order(order, flag.one_block);
    let write = match code.random.within(0..3) {
        0 if order == ".relaxed" => code.store_of(flag.place, 4, ".volatile", "mov.u32 %v#, 1;"),
        1 => code.increment(flag.place, 4, &scoped),
        _ => code.store_of(flag.place, 4, &scoped, "mov.u32 %v#, 1;"),
    };
    code.run(writer, &write);
}

fn acquire(code: &mut Builder, to: Actor, flag: Flag, count: u32) {
    let (fence, mate) = (code.fence(flag.one_block), code.actor_in(to.block));
    match code.random.within(0..7) {
        0 | 1 => {
            let order = if code.slips() { ".relaxed" } else { ".acquire" };
            poll(code, to, flag, count, order);
        }
        2 => {
            poll(code, to, flag, count, ".relaxed");
            let order = code.order(".acquire", flag.one_block);
            let place = if code.slips() { code.reserve(4, false) } else { flag.place };
            let tail = code.load(place, 4, &order);
            code.run(to, &tail);
        }
        3 => {
            poll(code, mate, flag, count, ".relaxed");
            block_barrier(code, to);
            code.run(to, &fence);
        }
        4 => {
            poll(code, mate, flag, count, ".relaxed");
            code.run(mate, &fence);
            block_barrier(code, to);
        }
        _ if code.slips() => {
            code.run(to, &fence);
            poll(code, to, flag, count, ".relaxed");
        }
        _ => {
            poll(code, to, flag, count, ".relaxed");
            code.run(to, &fence);
        }
    }
}

fn poll(code: &mut Builder, who: impl Into<Who>, flag: Flag, count: u32, order: &str) {
    let (scoped, (_, space, address)) = (code.order(order, flag.one_block), code.address(flag.place, true));
    let read = match code.random.within(0..4) {
        0 | 1 if order == ".relaxed" => format!("ld.volatile{space}.u32 %v#, {address};"),
        2 => format!("atom{scoped}{space}.add.u32 %v#, {address}, 0;"),
        _ => format!("ld{scoped}{space}.u32 %v#, {address};"),
    };
    code.run(who, &format!("POLL#:\n{read} // polled\nsetp.lt.u32 %p#, %v#, {count}; @%p# bra POLL#;"));
}

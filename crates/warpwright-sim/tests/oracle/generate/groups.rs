//! Protocols among many threads: tiles, locks and counters.

use super::builder::{Builder, Place, Who};

/// A slot for each thread, in shared or global memory, with room for every partner.
fn slots(code: &mut Builder, width: u32, shared: bool) -> Place {
    let bytes = width * code.threads.next_power_of_two();
    let (blocks, per_block) = if shared { (1, 0) } else { (code.blocks, bytes) };
    Place { per_thread: width, per_block, ..code.reserve_in(blocks * bytes, shared) }
}

/// A part of the slot of another thread of the same group.
fn partner_part(code: &mut Builder, tile: Place, group: u32) -> (Place, u32) {
    let width = code.random.pick(&[1, 2, 4, 8, 16, 16]).min(tile.per_thread);
    let offset = width * code.random.within(0..tile.per_thread / width);
    (Place { partner: code.random.within(0..group), ..tile.plus(offset) }, width)
}

/// Each thread fills its slot and reads another's, once or in a loop.
pub fn tile(code: &mut Builder) {
    let (width, shared) = (code.random.pick(&[1, 2, 4, 4, 8, 16]), code.random.percent(60));
    let mut tile = slots(code, width, shared);
    if code.slips() {
        tile.per_block = tile.per_block.saturating_sub(width * code.threads.div_ceil(2));
    }
    let in_warps = code.random.percent(30);
    let group = code.threads.next_power_of_two().min(if in_warps { 32 } else { u32::MAX });
    let order = if width < 16 && code.random.percent(15) { ".volatile" } else { "" };
    let (part, part_width) = partner_part(code, tile, group);
    let read_order = if !shared && code.slips() { ".nc" } else { order };
    let (write, read) = (code.store(tile, width, order), code.load(part, part_width, read_order));
    let [first, second] = [(); 2].map(|()| match in_warps {
        true if code.slips() => "",
        true => "bar.warp.sync 0xffffffff;",
        false => code.barrier(),
    });
    if code.random.percent(50) {
        let again =
            "add.u32 %round, %round, 1; and.b32 %v#, %round, 1; setp.ne.u32 %p#, %v#, 0; @%p# bra AGAIN#;";
        code.run(code.everyone(), &format!("AGAIN#:\n{write}\n{first}\n{read}\n{second}\n{again}"));
    } else {
        let rewrite = code.store(part, part_width, "");
        let steps = [&write, first, &read, second, &rewrite];
        steps.into_iter().for_each(|step| code.run(code.everyone(), step));
    }
}

/// A tile that `cp.async` fills, in one group of copies or two.
pub fn copied_tile(code: &mut Builder) {
    let (width, everyone) = (code.random.pick(&[4, 8, 16]), code.everyone());
    let source = slots(code, width, false);
    let tiles: Vec<_> = (0..code.random.within(1..3)).map(|_| slots(code, width, true)).collect();
    for &tile in &tiles {
        let ((to_setup, _, to), (from_setup, _, from)) =
            (code.address(tile, false), code.address(source, false));
        let copy = format!("cp.async.ca.shared.global {to}, {from}, {width};\ncp.async.commit_group;");
        code.run(everyone.clone(), &format!("{to_setup}{from_setup}{copy}"));
    }
    if code.slips() {
        let place = code.random.pick(&[source, tiles[0]]);
        let too_early = code.store(place, width, "");
        code.run(everyone.clone(), &too_early);
    }
    for (pending, &tile) in tiles.iter().rev().enumerate().rev() {
        let group = if code.random.percent(30) { 1 } else { code.threads.next_power_of_two() };
        let wait = match pending + usize::from(code.slips()) {
            0 if code.random.percent(50) => "cp.async.wait_all;".to_owned(),
            pending => format!("cp.async.wait_group {pending};"),
        };
        let mut steps = [wait.as_str(), if group > 1 { code.barrier() } else { "" }];
        if code.slips() {
            steps.reverse();
        }
        let (part, part_width) = partner_part(code, tile, group);
        let read = code.load(part, part_width, "");
        steps.into_iter().chain([&*read]).for_each(|step| code.run(everyone.clone(), step));
    }
}

/// One or two crowds take turns at some data.
pub fn lock(code: &mut Builder) {
    let crowds: Vec<_> = (0..code.random.within(1..3)).map(|_| code.crowd(3)).collect();
    let one_block = crowds.iter().all(|crowd| crowd.blocks.len() == 1 && crowd.blocks == crowds[0].blocks);
    let (word, cell) = (code.reserve(4, one_block), code.reserve(16, one_block));
    let hot = code.random.within(0..16);
    for crowd in crowds {
        let body = [code.touch(cell, hot), code.touch(cell, hot)].join("\n");
        let own_word = if code.slips() { code.reserve(4, false) } else { word };
        let (take, give) = (take_lock(code, own_word, one_block), give_lock(code, own_word, one_block));
        let section = if code.slips() { body } else { format!("{take}\n{body}\n{give}") };
        code.run(crowd, &section);
    }
}

fn take_lock(code: &mut Builder, word: Place, one_block: bool) -> String {
    let (order, fence) = match code.random.percent(50) {
        true => (code.order(".acquire", one_block), String::new()),
        false => (code.scope(one_block).to_owned(), code.fence(one_block)),
    };
    let (_, space, address) = code.address(word, true);
    let (operation, operands) = code.random.pick(&[("cas", "0, 1"), ("cas", "0, 1"), ("exch", "1")]);
    code.number(&format!(
        "TAKE#:\natom{order}{space}.{operation}.b32 %v#, {address}, {operands}; // polled\n\
         setp.ne.u32 %p#, %v#, 0; @%p# bra TAKE#;\n{fence}"
    ))
}

fn give_lock(code: &mut Builder, word: Place, one_block: bool) -> String {
    let (order, fence) = match code.random.percent(50) {
        true => (code.order(".release", one_block), String::new()),
        false => (code.order(".relaxed", one_block), code.fence(one_block)),
    };
    let (_, space, address) = code.address(word, true);
    let write = match code.random.within(0..3) {
        0 if order.contains("relaxed") => format!("st.volatile{space}.u32 {address}, 0;"),
        1 => format!("st{order}{space}.u32 {address}, 0;"),
        _ => format!("atom{order}{space}.exch.b32 %v#, {address}, 0;"),
    };
    code.number(&format!("{fence}\n{write}"))
}

/// Each of a crowd fills a slot and takes a ticket. The last one reads some of the slots.
pub fn last_arrival(code: &mut Builder) {
    let crowd = code.crowd(4);
    let one_block = crowd.blocks.len() == 1;
    let (counter, results) = (code.reserve(4, one_block), slots(code, 4, false));
    let write = code.store(results, 4, "");
    let (order, before, after) = match code.random.percent(30) {
        true => (code.order(".acq_rel", one_block), String::new(), String::new()),
        false => (code.scope(one_block).to_owned(), code.fence(one_block), code.fence(one_block)),
    };
    let read_order = code.random.pick(&["", "", ".cg", ".volatile"]);
    let mut gather = String::new();
    for _ in 0..3 {
        let (block, thread) =
            (code.random.within(crowd.blocks.clone()), code.random.within(crowd.threads.clone()));
        let slot =
            Place { offset: results.offset + results.per_block * block + 4 * thread, ..Default::default() };
        gather += &(code.load(slot, 4, read_order) + "\n");
    }
    if code.random.percent(50) {
        gather += &code.store_of(counter, 4, "", "mov.u32 %v#, 0;");
    }
    let (_, space, address) = code.address(counter, true);
    let last = crowd.blocks.len() * crowd.threads.len() - 1;
    let ticket = code.number(&format!(
        "atom{order}{space}.add.u32 %v#, {address}, 1; // tested\n\
         setp.ne.u32 %p#, %v#, {last}; @%p# bra EARLY#;\n{after}\n{gather}\nEARLY#:"
    ));
    code.run(crowd, &format!("{write}\n{before}\n{ticket}"));
}

/// One thread starts a sum, many add to it, and some read it.
pub fn sum(code: &mut Builder) {
    let (starter, width) = (code.actor(), code.random.pick(&[4, 8]));
    let total = code.reserve(16, true);
    let in_block = |crowd: Who| Who { blocks: starter.block..starter.block + 1, ..crowd };
    let (adders, readers, scope) = (code.crowd(40), code.crowd(40), code.scope(true));
    let steps = [
        (starter.into(), code.store(total, width, "")),
        (code.block_of(starter), code.barrier().to_owned()),
        (in_block(adders), code.increment(total, width, scope)),
        (code.block_of(starter), code.barrier().to_owned()),
        (in_block(readers), code.load(total, width, "")),
        (code.block_of(starter), code.barrier().to_owned()),
        (code.actor_in(starter.block).into(), code.touch(total, 0)),
    ];
    steps.into_iter().for_each(|(who, step)| code.run(who, &step));
}

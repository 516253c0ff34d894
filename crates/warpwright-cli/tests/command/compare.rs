use crate::*;

#[test]
fn a_fault_at_block_edges_is_described_and_drawn() {
    let folder = Folder::new();
    let shape = Shape::new(20, 256, 1);
    let faulty: Vec<f32> =
        (0..shape.values()).map(|index| if index % 64 >= 61 { 8.0 } else { 9.001 }).collect();
    folder.save("good.png", shape, &vec![9u8; shape.values()]);
    folder.save("bad.npy", shape, &faulty);

    let (report, _) = folder.ends_with(1, "compare good.png bad.npy --tolerance 0.01 --map map.png");
    for fact in
        ["240 of 5120 values differ", "lower in 240", "80 along rows, 3 px long", "multiple of 64 columns"]
    {
        assert!(report.contains(fact), "{report}");
    }
    let lower = folder.values::<u8>("map.png").chunks(3).filter(|pixel| *pixel == [30, 90, 200]).count();
    let (magnified, key) = (4 * 4, 14 * 14);
    assert_eq!(lower, 240 * magnified + key);
    assert_eq!(folder.json("compare good.png bad.npy --relative-tolerance 0.2")["largest_tolerated"], 1.0);
}

#[test]
fn other_sizes_cannot_be_compared() {
    let folder = Folder::new();
    folder.save("a.npy", Shape::new(2, 3, 1), &[0u8; 6]);
    folder.save("b.npy", Shape::new(3, 2, 1), &[0u8; 6]);
    folder.refuses("compare a.npy b.npy", "a.npy is 2×3×1 and b.npy is 3×2×1");
}

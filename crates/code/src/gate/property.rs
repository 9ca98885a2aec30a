//! Damages files at random.

use super::tests::{PROJECT, edit, judged, verdict};
use crate::Change;

#[test]
fn whatever_is_done_to_a_file_its_draft_is_within_scope() {
    const SCRAPS: [&str; 14] = [
        "\n",
        "\r\n",
        "é",
        "}",
        "{",
        "\"",
        "/*",
        "///",
        "#",
        "```",
        ">>> ",
        "#[test]",
        "x = 1\n",
        "fn f() {}\n",
    ];
    let seed = std::env::var("PAWL_SEED").map_or(0, |seed| seed.parse().unwrap());
    println!("replay with PAWL_SEED={seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    let files = Vec::from_iter(PROJECT.iter().filter(|(_, text)| text.lines().count() > 3));
    for _ in 0..120 {
        let (path, old) = *files[rng.usize(..files.len())];
        let mut lines: Vec<String> =
            old.split_inclusive('\n').map(str::to_owned).chain([String::new()]).collect();
        for _ in 0..rng.usize(1..4) {
            let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
            let column = lines[at].floor_char_boundary(rng.usize(..=lines[at].len()));
            match rng.u8(..4) {
                0 => lines[at].clear(),
                1 => lines.swap(at, other),
                _ => lines[at].insert_str(column, SCRAPS[rng.usize(..SCRAPS.len())]),
            }
        }
        let new = lines.concat();
        let change = edit(path, "", &new);
        for writes in ["code", "tests"] {
            for (_, file) in
                verdict(writes, std::slice::from_ref(&change)).err().into_iter().flat_map(|it| it.undo)
            {
                let draft =
                    Vec::from_iter((file != change.old).then(|| Change { new: file, ..change.clone() }));
                assert_eq!(
                    judged(writes, &draft, |rules| rules.must_change = false),
                    Ok(()),
                    "{writes}: {new}"
                );
            }
        }
        // The other readers of source must take the same damage.
        assert!(
            crate::mutants(path, Some(old), &new).iter().all(|mutant| mutant.apply(&new) != new),
            "{new}"
        );
        if let Some(merged) = crate::keep_both::keep_both(path, old, &new, old) {
            assert_eq!(merged.trim_end(), new.trim_end());
        }
    }
}

//! The conventions that every command keeps.

use crate::world::World;

#[test]
fn bad_usage_exits_2_and_is_json_when_asked() {
    let ran = World::new().pawl(&["frobnicate", "--json"]).exits(2);
    assert_eq!(ran.json()["error"]["message"], "unrecognized subcommand 'frobnicate'");
}

#[test]
fn the_help_of_every_command_has_an_example() {
    let world = World::new();
    let help = world.pawl(&["--help"]).exits(0).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"completions"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        world.pawl(&[command, "--help"]).exits(0).says("Example").says(&format!("pawl {command}"));
    }
}

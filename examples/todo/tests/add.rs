use todo::List;

#[test]
fn items_are_listed_in_the_order_they_were_added() {
    let mut list = List::default();
    list.add("buy milk");
    list.add("walk the dog");

    let titles: Vec<_> = list.items().iter().map(|item| item.title.as_str()).collect();
    assert_eq!(titles, ["buy milk", "walk the dog"]);
}

#[test]
fn a_new_item_is_open_and_has_its_own_id() {
    let mut list = List::default();

    assert_ne!(list.add("buy milk"), list.add("buy milk"));
    assert!(list.items().iter().all(|item| !item.done));
}

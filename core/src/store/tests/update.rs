use super::world::Fate::*;
use super::world::{START, World};
use super::{KEY, Log, append, append_if_missing};
use crate::prelude::*;
use crate::store::{self, Decision, StoreError, Update};
use futures_lite::future::zip;

fn holding(entry: u32) -> Log {
    Log { entries: vec![entry], ..Log::default() }
}

#[test]
fn a_change_costs_one_read_and_one_swap_and_sets_the_expiry() {
    let world = World::new(0);
    let host = world.process();
    let update = Update::at_most_once(&host, KEY).keep_until(|_| Some(START + 60_004));
    assert_eq!(world.run(update.change(append(1))), Ok(()));
    assert_eq!((world.log(), world.operations()), (holding(1), (1, 1)));
    assert_eq!(world.state().last_keep, Some(60_000));
    world.run(Update::at_most_once(&host, KEY).change(append(2))).unwrap();
    assert_eq!(world.state().last_keep, None);
}

#[test]
fn a_change_that_loses_its_race_runs_again_on_the_winners_record() {
    let world = World::new(0);
    let (first, second) = (world.process(), world.process());
    let [first, second] = [&first, &second].map(|host| Update::at_most_once(host, KEY));
    let outcomes = world.run(zip(first.change(append(1)), second.change(append(2))));
    assert_eq!(outcomes, (Ok(()), Ok(())));
    assert_eq!(world.log().entries, [1, 2]);
    assert_eq!(world.state().lost_races, 1);
}

#[test]
fn nothing_is_written_if_a_change_fails_or_changes_nothing() {
    #[derive(Debug, PartialEq)]
    struct Own(Option<StoreError>);
    impl From<StoreError> for Own {
        fn from(error: StoreError) -> Self {
            Self(Some(error))
        }
    }
    let world = World::new(0);
    let host = world.process();
    let update = || Update::<Log>::idempotent(&host, KEY);
    assert_eq!(world.run(update().change(|log| log.entries.len())), Ok(0));
    assert_eq!(world.run(update().try_change(|log| Ok::<_, Own>(log.is_none()))), Ok(true));
    let fails = |log: &mut Option<Log>| {
        *log = Some(holding(1));
        Err::<(), _>(Own(None))
    };
    assert_eq!(world.run(update().try_change(fails)), Err(Own(None)));
    assert_eq!(world.operations(), (3, 0));

    world.run(update().change(append(1))).unwrap();
    world.script([]);
    world.run(update().change(append_if_missing(1))).unwrap();
    assert_eq!(world.operations(), (1, 0));
}

#[test]
fn an_idempotent_change_bears_two_failures() {
    for (fates, is_ok) in [
        (vec![Works, LosesReply], true),
        (vec![Fails, Works, Fails], true),
        (vec![Fails, Fails, Fails], false),
    ] {
        let world = World::new(0);
        let host = world.process();
        world.script(fates);
        let outcome = world.run(Update::idempotent(&host, KEY).change(append_if_missing(1)));
        assert_eq!(outcome.is_ok(), is_ok);
        assert_eq!(world.state().history, Vec::from_iter(is_ok.then(|| holding(1))));
    }
}

#[test]
fn any_other_change_is_not_repeated_after_a_lost_reply() {
    let world = World::new(0);
    let host = world.process();
    world.script([Works, LosesReply]);
    let outcome = world.run(Update::at_most_once(&host, KEY).change(append(1)));
    assert!(matches!(outcome, Err(StoreError::Unavailable(_))));
    assert_eq!((world.log(), world.operations()), (holding(1), (1, 1)));
}

#[test]
fn a_full_store_is_not_tried_again() {
    let world = World::new(0);
    let host = world.process();
    world.script([Works, Full]);
    assert_eq!(world.run(Update::idempotent(&host, KEY).change(append(1))), Err(StoreError::Full));
    assert_eq!(world.operations(), (1, 1));
}

#[test]
fn only_a_replacement_writes_over_an_unreadable_record() {
    let world = World::new(0);
    let host = world.process();
    world.damage();
    let update = || Update::idempotent(&host, KEY);
    assert_eq!(world.run(update().change(append(1))), Err(StoreError::Unreadable));
    assert_eq!(world.run(update().insert(holding(1))), Err(StoreError::Unreadable));
    assert_eq!(world.state().history, []);
    assert_eq!(world.run(update().replace(holding(2))), Ok(()));
    assert_eq!(world.log(), holding(2));
}

#[test]
fn a_decision_may_await_another_read_and_write_what_has_not_changed() {
    let world = World::new(0);
    let host = &world.process();
    world.run(Update::at_most_once(host, KEY).change(append(1))).unwrap();
    let decide = |found: Option<Log>| async move {
        let other = store::read::<Log>(host, "other").await?;
        Ok::<_, StoreError>(Decision::Write(found.unwrap(), other))
    };
    assert_eq!(world.run(Update::at_most_once(host, KEY).decide(decide)), Ok(None));
    assert_eq!(world.state().history, [holding(1), holding(1)]);
}

#[test]
fn an_insert_reads_only_if_it_must_and_gives_the_first_record() {
    let world = World::new(0);
    let host = world.process();
    let insert = |key, entry| world.run(Update::idempotent(&host, key).insert(holding(entry)));
    assert_eq!((insert(KEY, 1), world.operations()), (Ok(holding(1)), (0, 1)));
    assert_eq!(insert(KEY, 2), Ok(holding(1)));
    world.script([LosesReply, Fails, Fails, Fails]);
    assert_eq!((insert("other", 3), world.operations()), (Ok(holding(3)), (4, 1)));
}

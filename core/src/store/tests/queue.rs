use super::world::Fate::*;
use super::world::{Process, START, World};
use super::{KEY, append};
use crate::host::{BoxFuture, Host, Millis, all};
use crate::prelude::*;
use crate::store::{StoreError, Update};
use futures_lite::future::{or, poll_once, zip};

fn add<'a>(host: &'a dyn Host, key: &'a str, entry: u32) -> BoxFuture<'a, Result<(), StoreError>> {
    Box::pin(Update::at_most_once(host, key).change(append(entry)))
}

/// Starts an update that is never polled again, and never dropped before the test ends.
fn abandon<'a>(world: &World, host: &'a dyn Host) -> BoxFuture<'a, Result<(), StoreError>> {
    let mut update = add(host, KEY, 0);
    assert!(world.run(poll_once(&mut update)).is_none());
    update
}

/// A read and a swap.
const ONE_UPDATE: Millis = 8;

#[test]
fn a_processs_updates_of_one_key_go_in_order_and_lose_no_race() {
    let world = World::new(0);
    let host = world.process();
    let outcomes = world.run(all((0..200).map(|entry| add(&host, KEY, entry)).collect()));
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(world.log().entries, Vec::from_iter(0..200));
    assert_eq!(world.operations(), (200, 200));
    assert!(world.elapsed() < 200 * 2 * ONE_UPDATE, "{}", world.elapsed());
}

#[test]
fn without_a_queue_they_race_and_all_still_count() {
    let world = World::new(0);
    let host = Process { queue: None, ..world.process() };
    world.run(all((0..50).map(|entry| add(&host, KEY, entry)).collect()));
    assert_eq!(world.log().entries.len(), 50);
    assert!(world.state().lost_races >= 49);
}

#[test]
fn other_keys_do_not_wait() {
    let world = World::new(0);
    let host = world.process();
    assert_eq!(world.run(zip(add(&host, KEY, 1), add(&host, "other", 2))), (Ok(()), Ok(())));
    assert_eq!(world.elapsed(), ONE_UPDATE);
}

#[test]
fn an_update_that_is_dropped_holds_nobody_up() {
    let world = World::new(0);
    let host = world.process();
    drop(abandon(&world, &host));
    world.run(add(&host, KEY, 1)).unwrap();
    assert_eq!(world.elapsed(), ONE_UPDATE);
}

#[test]
fn updates_that_are_never_resumed_cost_one_second_in_all() {
    let world = World::new(0);
    let host = world.process();
    let _abandoned: Vec<_> = (0..10).map(|_| abandon(&world, &host)).collect();
    world.run(add(&host, KEY, 1)).unwrap();
    let elapsed = world.elapsed();
    assert!((1_000..1_100).contains(&elapsed), "{elapsed}");
    world.run(add(&host, KEY, 2)).unwrap();
    assert_eq!(world.elapsed(), elapsed + ONE_UPDATE);
}

#[test]
fn a_stalled_update_that_was_passed_over_still_counts_once() {
    let world = World::new(0);
    let host = world.process();
    world.script([StallsAfter(3_000)]);
    assert_eq!(world.run(zip(add(&host, KEY, 1), add(&host, KEY, 2))), (Ok(()), Ok(())));
    assert_eq!(world.log().entries, [2, 1]);
}

#[test]
fn behind_a_store_that_hangs_the_wait_is_bounded() {
    let world = World::new(0);
    let host = world.process();
    world.state().chance = |_| StallsBefore(60_000);
    let updates = async { drop(all((0..30).map(|entry| add(&host, KEY, entry)).collect()).await) };
    world.run(or(updates, world.sleep(5_200)));
    assert_eq!(world.operations(), (30, 0));
}

#[test]
fn a_task_that_is_replayed_does_not_wait_for_one_that_began_later() {
    let world = World::new(0);
    let host = world.process();
    world.run(world.sleep(500));
    let _later = abandon(&world, &host);
    world.state().now = START;
    world.script([]);
    let _replayed = abandon(&world, &host);
    assert_eq!(world.operations(), (1, 0));
}

/// Each new key is added to one index, so all of these operations change the same record.
#[cfg(feature = "checkout")]
#[test]
fn an_engines_tasks_lose_no_race_to_each_other() {
    use serde_json::{Value, json};

    async fn drive(host: &dyn Host, mut task: crate::engine::Task) -> Value {
        let mut step = task.start(host.now());
        loop {
            let mut parsed: Value = serde_json::from_str(&step).unwrap();
            let Some(effect) = parsed["effects"].get(0) else { return parsed["value"].take() };
            let text = |name: &str| effect[name].as_str().unwrap();
            let number = |name: &str| effect[name].as_u64().unwrap();
            let reply = match text("type") {
                "get" => json!(host.get(text("key")).await.unwrap()),
                "swap" => {
                    let swap =
                        host.swap(text("key"), number("expectedVersion"), text("value"), None);
                    json!(swap.await.unwrap())
                }
                _ => {
                    host.sleep(number("ms")).await;
                    Value::Null
                }
            };
            step = task.resume(number("id") as u32, reply.to_string(), host.now());
        }
    }

    let world = World::new(0);
    let host = Process { queue: None, ..world.process() };
    let service = crate::engine::Service::new("checkoutAccess", "{}", "{}").unwrap();
    let create = |entropy: u8| -> BoxFuture<'_, Value> {
        let input = json!({"platform": true}).to_string();
        Box::pin(drive(&host, service.task("createKey".into(), input, &[entropy; 32])))
    };
    let keys = world.run(all((0..50).map(create).collect()));
    assert!(keys.iter().all(Value::is_object));
    let lost_races = world.state().lost_races;
    assert_eq!((world.operations().1, lost_races), (2 * 50, 0));
}

use super::world::Fate::*;
use super::world::{Process, START, World};
use super::{KEY, Log, append};
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::store::{
    Fence, HolderWatch, Lease, LeaseError, LeaseTerms, Liveness, StoreError, Versioned,
};
use futures_lite::future::zip;

const TERMS: LeaseTerms = LeaseTerms { duration: 20_000, clock_skew: 30_000, retention: 0 };

type Taken<'a> = Result<Option<Lease<'a, Log>>, StoreError>;

fn take<'a>(host: &'a Process<'_>) -> Taken<'a> {
    let new = Versioned { record: Log::default(), version: 0 };
    host.world.run(Lease::take(host, KEY.into(), TERMS, new))
}

fn held<'a>(host: &'a Process<'_>) -> Lease<'a, Log> {
    take(host).unwrap().unwrap()
}

async fn acquire(host: &dyn Host, terms: LeaseTerms, patience: Millis) -> Taken<'_> {
    Lease::acquire(host, KEY.into(), terms, patience, |found| Ok(found.unwrap_or_default())).await
}

#[test]
fn taking_writing_and_releasing_cost_one_swap_each_and_no_read() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    assert_eq!(world.log().until, START + 20_000);
    world.run(lease.write(append(1))).unwrap();
    assert_eq!(world.log().until, START + 20_004);
    world.run(lease.release(append(2))).unwrap();
    assert_eq!(world.operations(), (0, 3));
    assert_eq!(*lease.record(), world.log());
    assert_eq!((world.log().entries, world.log().until), (vec![1, 2], 0));
}

#[test]
fn the_record_says_how_long_it_is_kept() {
    let world = World::new(0);
    let host = world.process();
    let terms = LeaseTerms { retention: 90_000, ..TERMS };
    let lease = world.run(acquire(&host, terms, 0)).unwrap().unwrap();
    assert_eq!(world.state().last_keep.take(), Some(90_000));
    world.run(lease.renew()).unwrap();
    assert_eq!(world.state().last_keep, Some(90_000));
}

#[test]
fn a_lease_is_not_taken_at_an_old_version() {
    let world = World::new(0);
    let host = world.process();
    let _first = held(&host);
    assert!(take(&host).unwrap().is_none());
    world.script([LosesReply]);
    assert!(take(&host).is_err(), "another's record was mistaken for our own write");
}

#[test]
fn a_taker_recognises_its_own_write_after_a_lost_reply() {
    let world = World::new(0);
    let host = world.process();
    world.script([Fails]);
    assert!(take(&host).is_err());
    world.script([LosesReply]);
    let lease = held(&host);
    world.run(lease.release(append(1))).unwrap();

    world.script([Works, LosesReply, Fails]);
    let lease = world.run(acquire(&host, TERMS, 0)).unwrap().unwrap();
    world.run(lease.write(append(2))).unwrap();
    assert_eq!((world.log().claims, world.operations()), (2, (3, 2)));
}

#[test]
fn a_write_takes_effect_once_whatever_becomes_of_its_replies() {
    for fates in [
        vec![Fails],
        vec![LosesReply],
        vec![LosesReply, Fails],
        vec![LosesReply, Fails, Fails, Fails],
        vec![LandsLate(150), Works, StallsBefore(100)],
        vec![LandsLate(9_000)],
    ] {
        let world = World::new(0);
        let host = world.process();
        let lease = held(&host);
        world.script(fates.clone());
        assert_eq!(world.run(lease.write(append(1))), Ok(()), "{fates:?}");
        world.run(world.sleep(10_000));
        assert_eq!(world.log().entries, [1], "{fates:?}");
        assert_eq!(*lease.record(), world.log(), "{fates:?}");
    }
}

#[test]
fn a_write_is_recognised_under_a_renewal_that_came_after_it() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    world.script([LosesReply]);
    let renewal = async {
        world.sleep(10).await;
        lease.renew().await
    };
    assert_eq!(world.run(zip(lease.write(append(1)), renewal)), (Ok(()), Ok(())));
    assert_eq!(world.log().entries, [1]);
}

#[test]
fn a_write_that_failed_but_landed_is_not_undone_by_the_next() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    world.script([LosesReply].into_iter().chain([Fails; 9]));
    assert!(matches!(world.run(lease.write(append(1))), Err(LeaseError::Store(_))));
    world.run(lease.write(append(2))).unwrap();
    assert_eq!(world.log().entries, [1, 2]);
}

#[test]
fn a_longer_lease_is_never_shortened() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    world.run(lease.write(|log| log.until = START + 600_000)).unwrap();
    world.run(lease.renewing(world.sleep(30_000)));
    assert_eq!(world.log().until, START + 600_000);
}

#[test]
fn a_released_lease_is_not_revived_or_confirmed() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    assert!(world.run(lease.confirm()));
    assert_eq!(world.run(zip(lease.release(|_| {}), lease.confirm())), (Ok(()), false));
    world.script([]);
    world.run(lease.renewing(world.sleep(30_000)));
    assert_eq!((world.log().until, world.operations()), (0, (0, 0)));
}

#[test]
fn a_holder_that_was_overtaken_writes_nothing_and_stops_renewing() {
    let world = World::new(0);
    let (host, rival) = (world.process(), world.process());
    let lease = held(&host);
    world.run(world.sleep(50_000));
    let _taken = world.run(acquire(&rival, TERMS, 0)).unwrap().unwrap();
    let theirs = world.log();
    world.script([]);
    world.run(lease.renewing(world.sleep(60_000)));
    assert_eq!(world.run(lease.write(append(1))), Err(LeaseError::Lost));
    assert!(!world.run(lease.confirm()));
    assert_eq!((world.log(), world.operations()), (theirs, (1, 1)));
}

#[test]
fn renewals_go_on_after_the_store_has_failed() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    world.script([Fails; 10]);
    world.run(lease.renewing(world.sleep(60_000)));
    assert!(lease.is_fresh());
}

#[test]
fn a_lease_is_fresh_for_a_third_of_its_time() {
    let world = World::new(0);
    let host = world.process();
    let lease = held(&host);
    world.run(world.sleep(6_600));
    assert!(lease.is_fresh());
    world.run(world.sleep(100));
    assert!(!lease.is_fresh());
}

#[test]
fn acquiring_waits_for_a_release_as_long_as_its_patience_lasts() {
    let world = World::new(0);
    let (host, rival) = (world.process(), world.process());
    let lease = held(&host);
    world.script([]);
    assert!(world.run(acquire(&rival, TERMS, 0)).unwrap().is_none());
    assert_eq!(world.operations(), (1, 0));
    assert!(world.run(acquire(&rival, TERMS, 1_000)).unwrap().is_none());
    let release = async {
        world.sleep(500).await;
        lease.release(append(1)).await.unwrap();
    };
    let ((), taken) = world.run(zip(release, acquire(&rival, TERMS, 1_000)));
    assert_eq!(taken.unwrap().unwrap().record().entries, [1]);
}

#[test]
fn a_live_holder_whose_clock_is_behind_keeps_its_lease() {
    let world = World::new(0);
    let (host, rival) = (Process { skew: -25_000, ..world.process() }, world.process());
    let lease = held(&host);
    assert!(world.run(lease.renewing(acquire(&rival, TERMS, 60_000))).unwrap().is_none());
}

#[test]
fn a_lease_that_has_just_lapsed_is_watched_for_half_its_time() {
    for (terms, waits) in [(TERMS, 10_000..11_000), (LeaseTerms::lasting(20_000), 0..10)] {
        let world = World::new(0);
        let (host, rival) = (world.process(), world.process());
        drop(held(&host));
        world.run(world.sleep(20_000));
        let before = world.elapsed();
        assert!(world.run(acquire(&rival, terms, 0)).unwrap().is_some());
        assert!(waits.contains(&(world.elapsed() - before)), "{}", world.elapsed() - before);
    }
}

#[test]
fn a_first_look_judges_by_the_leases_end() {
    for (until, liveness) in [
        (0, Liveness::Gone),
        (START + 1, Liveness::Alive),
        (START, Liveness::Unknown),
        (START - 29_999, Liveness::Unknown),
        (START - 30_000, Liveness::Gone),
    ] {
        let found = Versioned { record: Log { until, ..Log::default() }, version: 1 };
        assert_eq!(HolderWatch::new(TERMS).judge(&found, START), liveness, "{until}");
    }
}

#[test]
fn a_watch_times_each_of_several_holders() {
    let world = World::new(0);
    let host = world.process();
    let mut watch = HolderWatch::new(TERMS);
    watch.look([("dead", 0), ("alive", 0)]);
    world.run(watch.pause(&host));
    watch.look([("dead", 0), ("alive", 1)]);
    world.run(watch.pause(&host));
    assert_eq!((watch.silence(&("dead", 0)), watch.is_new(&("dead", 0))), (20, false));
    assert_eq!((watch.silence(&("alive", 1)), watch.is_new(&("alive", 1))), (10, true));
}

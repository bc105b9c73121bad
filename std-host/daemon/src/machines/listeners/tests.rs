//! The shared port, with pipes in memory in place of vsock.

use std::cell::RefCell;
use std::sync::mpsc::Receiver;

use recado_config::Machine;
use recado_core::wire::{self, GuestToHost};
use recado_ipc::frames;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::*;
use crate::machines::UnknownVms;
use crate::sink::Sink;

type ConnectionSender = UnboundedSender<(Stream, u32)>;

thread_local! {
    /// The sender for the port that was opened last, and whether opening one succeeds.
    static FAKE_VSOCK: RefCell<(Option<ConnectionSender>, bool)> =
        const { RefCell::new((None, true)) };
}

impl Port for UnboundedReceiver<(Stream, u32)> {
    fn open() -> io::Result<Self> {
        FAKE_VSOCK.with_borrow_mut(|(sender, works)| {
            let (connections, port) = unbounded_channel();
            *sender = Some(connections);
            works.then_some(port).ok_or(io::ErrorKind::AddrInUse.into())
        })
    }

    async fn next(&mut self) -> io::Result<(Stream, u32)> {
        Ok(self.recv().await.expect("the kernel stays"))
    }
}

struct Host {
    changes: UnboundedSender<Settings>,
    events: Receiver<Event>,
}

impl Host {
    fn new() -> Self {
        let ((sender, events), (changes, changed)) =
            (std::sync::mpsc::channel(), unbounded_channel());
        let sink = Sink::new(move |event| drop(sender.send(event)));
        let screening = crate::screening::ScreeningQueue::new(Arc::default());
        let gateway = Gateway { events: sink, screening, tickets: Default::default() };
        let listeners = Listeners::<UnboundedReceiver<_>>::bind(gateway, Settings::default());
        tokio::spawn(listeners.run(changed, |_| {}));
        Self { changes, events }
    }

    /// Configures these VMs, and returns the resulting problems.
    async fn configure(&self, machines: &[(&str, u32)]) -> Vec<String> {
        let mut settings = Settings::default();
        for &(name, cid) in machines {
            let machine = Machine { listen: Some(Listen::Vsock(cid)), ..Machine::default() };
            settings.machines.insert(name.to_owned(), machine);
        }
        self.changes.send(settings).unwrap();
        self.problems().await
    }

    async fn problems(&self) -> Vec<String> {
        let configured = self.events().await.into_iter().find_map(|event| match event {
            Event::Configured(settings) => Some(settings.problems.clone()),
            _ => None,
        });
        configured.expect("the engine is told")
    }

    /// The events so far. The clock is paused, so a sleep ends only when every other task is idle.
    async fn events(&self) -> Vec<Event> {
        sleep(Duration::from_millis(1)).await;
        self.events.try_iter().collect()
    }

    async fn unknown_vms(&self) -> Vec<UnknownVms> {
        let unknown_vms = self.events().await.into_iter().map(|event| match event {
            Event::UnknownVms(unknown_vms) => unknown_vms,
            _ => panic!("an unknown VM got in"),
        });
        unknown_vms.collect()
    }
}

fn is_open() -> bool {
    FAKE_VSOCK.with_borrow(|(sender, _)| sender.as_ref().is_some_and(|sender| !sender.is_closed()))
}

async fn dial(cid: u32) -> DuplexStream {
    let (mut guest, host) = duplex(4096);
    let hello = GuestToHost::Hello { version: wire::VERSION, release: "1", inbox: "/inbox" };
    guest.write_all(&frames::encode(&hello).unwrap()).await.unwrap();
    FAKE_VSOCK
        .with_borrow(|(sender, _)| sender.as_ref().unwrap().send((Box::new(host), cid)).unwrap());
    guest
}

async fn is_hung_up(guest: &mut DuplexStream) -> bool {
    tokio::time::timeout(Duration::from_millis(1), guest.read_to_end(&mut Vec::new())).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn the_port_is_open_only_while_a_machine_needs_it() {
    let host = Host::new();
    host.configure(&[]).await;
    assert!(!is_open());
    host.configure(&[("lab", 3), ("ci", 4)]).await;
    host.configure(&[("ci", 4)]).await;
    assert!(is_open());
    host.configure(&[]).await;
    assert!(!is_open());
}

#[tokio::test(start_paused = true)]
async fn a_machine_is_known_by_its_context_id_for_as_long_as_it_has_it() {
    let host = Host::new();
    host.configure(&[("lab", 3), ("ci", 4)]).await;
    let mut guests = Vec::new();
    for (name, cid) in [("lab", 3), ("ci", 4)] {
        guests.push(dial(cid).await);
        let events = host.events().await;
        assert!(matches!(&events[..], [Event::Connected(link, _)] if link.machine() == name));
    }
    host.configure(&[("lab", 5), ("ci", 4)]).await;
    assert!(is_hung_up(&mut guests[0]).await);
    assert!(!is_hung_up(&mut guests[1]).await);
}

#[tokio::test(start_paused = true)]
async fn unknown_vms_are_rejected_and_a_flood_of_them_is_summarised() {
    let host = Host::new();
    host.configure(&[("lab", 3)]).await;
    for cid in [9; 100].into_iter().chain(10..20) {
        assert!(is_hung_up(&mut dial(cid).await).await);
    }
    assert_eq!(host.unknown_vms().await, [9, 10, 11, 12, 13].map(UnknownVms::One));
    sleep(Duration::from_secs(3600)).await;
    assert_eq!(host.unknown_vms().await, [UnknownVms::Many(105, (9..20).collect())]);
    dial(9).await;
    assert_eq!(host.unknown_vms().await, [UnknownVms::One(9)]);
}

#[tokio::test(start_paused = true)]
async fn a_port_that_is_taken_is_a_problem_until_it_is_free() {
    FAKE_VSOCK.set((None, false));
    let host = Host::new();
    let problems = host.configure(&[("lab", 3)]).await;
    assert!(problems[0].starts_with("machines.lab.listen: cannot listen on vsock port 5835"));
    FAKE_VSOCK.set((None, true));
    sleep(RETRY).await;
    assert_eq!(host.problems().await, [""; 0]);
    assert!(is_open());
}

//! A forward proxy on loopback, for testing proxy settings.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// A proxy that speaks HTTP CONNECT and SOCKS5. Whatever host a client asks for, it connects to
/// the same port on loopback.
pub struct Proxy {
    /// The address on which the proxy listens.
    pub address: SocketAddr,
    hosts: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// Starts a proxy that runs until the test's process ends.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), hosts: Arc::default() };
        let hosts = proxy.hosts.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let hosts = hosts.clone();
                thread::spawn(move || serve(client, &hosts));
            }
        });
        proxy
    }

    /// Returns the hosts that clients asked for, with consecutive duplicates removed.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts = self.hosts.lock().unwrap().clone();
        hosts.dedup();
        hosts
    }
}

fn serve(mut client: TcpStream, hosts: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let (host, port) = match reader.fill_buf()?.first() {
        Some(5) => accept_socks(&mut reader, &mut client)?,
        _ => accept_connect(&mut reader, &mut client)?,
    };
    hosts.lock().unwrap().push(host);
    let server = TcpStream::connect(("127.0.0.1", port))?;
    let mut upstream = server.try_clone()?;
    thread::spawn(move || io::copy(&mut reader, &mut upstream));
    io::copy(&mut &server, &mut client)?;
    client.shutdown(Shutdown::Both)
}

fn accept_connect(reader: &mut impl BufRead, client: &mut TcpStream) -> io::Result<(String, u16)> {
    let lines = reader.lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let target =
        head[0].strip_prefix("CONNECT ").and_then(|it| it.split(' ').next()?.rsplit_once(':'));
    let (host, port) = target.expect("a CONNECT request");
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok((host.to_owned(), port.parse().unwrap()))
}

/// Performs a SOCKS5 handshake (RFC 1928) with no authentication, for a target given by name.
fn accept_socks(reader: &mut impl Read, client: &mut TcpStream) -> io::Result<(String, u16)> {
    let mut take = |count: u8| {
        let mut bytes = vec![0; count.into()];
        reader.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = take(2)?[1];
    take(methods)?;
    client.write_all(&[5, 0])?;
    let request = take(5)?;
    assert_eq!(request[..4], [5, 1, 0, 3], "a CONNECT to a name");
    let (host, port) = (take(request[4])?, take(2)?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok((String::from_utf8(host).unwrap(), u16::from_be_bytes([port[0], port[1]])))
}

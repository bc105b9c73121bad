//! A web server on loopback that stands for a package index or a model hub.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub enum Answer {
    Whole(Vec<u8>),
    /// Promises all of it, and hangs up halfway.
    Cut(Vec<u8>),
    /// Only for the bearer of this token.
    Private(&'static str, Vec<u8>),
}

pub struct Server {
    pub url: String,
    answers: Arc<Mutex<HashMap<String, Answer>>>,
}

impl Server {
    /// It has nothing yet.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, answers: Arc::default() };
        let answers = server.answers.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| _ = serve(stream, &answers));
        });
        server
    }

    /// Answers so from now on, and gives the address.
    pub fn put(&self, path: &str, answer: Answer) -> String {
        self.answers.lock().unwrap().insert(path.to_owned(), answer);
        format!("{}{path}", self.url)
    }

    pub fn clear(&self) {
        self.answers.lock().unwrap().clear();
    }
}

fn serve(mut stream: TcpStream, answers: &Mutex<HashMap<String, Answer>>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let bears = |token| head.iter().any(|line| line.ends_with(&format!(": Bearer {token}")));
    let (status, body, share) = match answers.lock().unwrap().get(path).cloned() {
        Some(Answer::Whole(body)) => (200, body, 1),
        Some(Answer::Cut(body)) => (200, body, 2),
        Some(Answer::Private(token, body)) if bears(token) => (200, body, 1),
        Some(Answer::Private(..)) => (401, Vec::new(), 1),
        None => (404, Vec::new(), 1),
    };
    let length = body.len();
    write!(stream, "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
    stream.write_all(&body[..length / share])
}

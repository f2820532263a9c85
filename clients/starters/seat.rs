// The code below plays one seat with `bot`, over ws:// only. It uses no crates; in a Cargo project,
// serde_json and tungstenite can replace `Json` and `WebSocket`.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::iter::Peekable;
use std::net::TcpStream;
use std::str::Chars;
use std::time::{Duration, Instant};

const RECONNECT_TIMEOUT: Duration = Duration::from_secs(60); // For a server that is starting or restarting.
const TERMINAL_CLOSE_CODES: [u16; 2] = [4000, 4001]; // Seat replaced, match void.

fn main() {
    let url = std::env::var("COWORLD_PLAYER_WS_URL").unwrap_or_else(|_| {
        exit_with_error("no seat URL: set COWORLD_PLAYER_WS_URL, or start this program with `cogmatch play`")
    });
    let url_parts = url.strip_prefix("ws://").and_then(|rest| rest.split_once('/'));
    let (address, path) = url_parts.unwrap_or_else(|| exit_with_error("the seat URL must start with ws://HOST/"));
    let mut last_reply = (0, String::new()); // So that a reconnect does not call `bot` twice for one turn.
    let mut retry_deadline = Instant::now() + RECONNECT_TIMEOUT;
    while Instant::now() < retry_deadline {
        if let Ok(mut socket) = WebSocket::connect(address, path) {
            if play_seat(&mut socket, &mut last_reply).is_ok() {
                return;
            }
            retry_deadline = Instant::now() + RECONNECT_TIMEOUT;
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    exit_with_error("the server cannot be reached, or rejects this slot and token")
}

/// Returns Ok at the end of the match, and Err if the connection is lost.
fn play_seat(socket: &mut WebSocket, last_reply: &mut (i64, String)) -> io::Result<()> {
    let build_pass = |turn| format!(r#"{{"type": "pass", "turn": {turn}}}"#);
    loop {
        let message = Json::parse(&mut socket.receive_text()?.chars().peekable());
        match message["type"].as_str() {
            "turn" if message["ordered"] == Json::Bool(false) => {
                let turn = message["turn"].as_i64();
                if last_reply.0 != turn {
                    let reply = match std::panic::catch_unwind(|| bot(&message["view"])) {
                        Ok(order) => format!(r#"{{"type": "order", "turn": {turn}, "order": {order}}}"#),
                        Err(_) => build_pass(turn),
                    };
                    *last_reply = (turn, reply);
                }
                socket.send_frame(TEXT_OPCODE, last_reply.1.as_bytes())?;
            }
            "error" => {
                let code = message["code"].as_str();
                eprintln!("turn {}: {code}: {}", last_reply.0, message["message"].as_str());
                if code == "invalid_order" || code == "bad_message" {
                    socket.send_frame(TEXT_OPCODE, build_pass(last_reply.0).as_bytes())?;
                }
            }
            "end" => return Ok(()),
            _ => {}
        }
    }
}

fn exit_with_error(message: &str) -> ! {
    eprintln!("error: {message}");
    std::process::exit(1)
}

#[derive(Debug, PartialEq)]
enum Json {
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<Json>),
    Object(HashMap<String, Json>),
}

impl std::ops::Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        match self {
            Json::Object(fields) => fields.get(key).unwrap_or(&Json::Null),
            _ => panic!("cannot read {:?} of {:?}", key, self),
        }
    }
}

impl Json {
    fn as_i64(&self) -> i64 {
        if let Json::Number(number) = self { *number as i64 } else { panic!("{:?} is not a number", self) }
    }

    fn as_str(&self) -> &str {
        if let Json::String(text) = self { text } else { panic!("{:?} is not a string", self) }
    }

    /// The server sends valid JSON, so commas and colons are skipped like white space.
    fn parse(chars: &mut Peekable<Chars>) -> Json {
        let is_separator = |c: &char| c.is_whitespace() || ",:".contains(*c);
        let has_next_item = |chars: &mut Peekable<Chars>| {
            while chars.next_if(is_separator).is_some() {}
            chars.next_if(|c| "]}".contains(*c)).is_none()
        };
        while chars.next_if(is_separator).is_some() {}
        match chars.next().expect("truncated JSON") {
            '"' => Json::String(Json::parse_string(chars)),
            '[' => Json::Array(std::iter::from_fn(|| has_next_item(chars).then(|| Json::parse(chars))).collect()),
            '{' => {
                let mut fields = HashMap::new();
                while has_next_item(chars) {
                    fields.insert(Json::parse(chars).as_str().to_string(), Json::parse(chars));
                }
                Json::Object(fields)
            }
            first => {
                let mut word = first.to_string();
                word.extend(std::iter::from_fn(|| chars.next_if(|c| c.is_alphanumeric() || "+-.".contains(*c))));
                word.parse().map(Json::Number).or(word.parse().map(Json::Bool)).unwrap_or(Json::Null)
            }
        }
    }

    fn parse_string(chars: &mut Peekable<Chars>) -> String {
        let mut units: Vec<u16> = Vec::new(); // UTF-16, because \u escapes come in surrogate pairs.
        while let Some(c) = chars.next().filter(|c| *c != '"') {
            if c != '\\' {
                units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
                continue;
            }
            units.push(match chars.next().expect("truncated JSON") {
                'u' => u16::from_str_radix(&chars.take(4).collect::<String>(), 16).expect("invalid escape"),
                escape => "btnfr".find(escape).map_or(escape as u16, |index| b"\x08\t\n\x0c\r"[index].into()),
            });
        }
        String::from_utf16_lossy(&units)
    }
}

const TEXT_OPCODE: u8 = 1;
const CLOSE_OPCODE: u8 = 8;
const PING_OPCODE: u8 = 9;
const PONG_OPCODE: u8 = 10;

struct WebSocket(BufReader<TcpStream>);

impl WebSocket {
    fn connect(address: &str, path: &str) -> io::Result<WebSocket> {
        let mut stream = TcpStream::connect(address).or_else(|_| TcpStream::connect((address, 80)))?;
        stream.set_nodelay(true)?;
        let request = format!(
            "GET /{path} HTTP/1.1\r\nHost: {address}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
             Sec-WebSocket-Protocol: cogmatch.v1\r\n\r\n"
        );
        stream.write_all(request.as_bytes())?;
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head)? > "\r\n".len() {}
        if head.starts_with("HTTP/1.1 101") { Ok(WebSocket(reader)) } else { Err(ErrorKind::Other.into()) }
    }

    fn receive_text(&mut self) -> io::Result<String> {
        let mut text = Vec::new();
        loop {
            let flags = self.read_integer(1)? as u8;
            let length = match self.read_integer(1)? {
                126 => self.read_integer(2)?,
                127 => self.read_integer(8)?,
                length => length,
            };
            let mut payload = vec![0; length];
            self.0.read_exact(&mut payload)?;
            match (flags & 0x0f, &payload[..]) {
                (CLOSE_OPCODE, [high, low, reason @ ..])
                    if TERMINAL_CLOSE_CODES.contains(&u16::from_be_bytes([*high, *low])) =>
                {
                    exit_with_error(&format!("the server closed the seat: {}", String::from_utf8_lossy(reason)))
                }
                (CLOSE_OPCODE, _) => return Err(ErrorKind::ConnectionAborted.into()),
                (PING_OPCODE, _) => self.send_frame(PONG_OPCODE, &payload)?,
                (PONG_OPCODE, _) => {}
                _ => {
                    text.extend(payload);
                    if flags & 0x80 != 0 {
                        return Ok(String::from_utf8_lossy(&text).into());
                    }
                }
            }
        }
    }

    fn read_integer(&mut self, byte_count: usize) -> io::Result<usize> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes[8 - byte_count..])?;
        Ok(u64::from_be_bytes(bytes) as usize)
    }

    fn send_frame(&mut self, opcode: u8, payload: &[u8]) -> io::Result<()> {
        let mut frame = vec![0x80 | opcode];
        match payload.len() {
            length @ 0..=125 => frame.push(0x80 | length as u8),
            length @ 126..=0xffff => frame.extend([0x80 | 126, (length >> 8) as u8, length as u8]),
            _ => exit_with_error("a message is over the server's limit of 64 KiB"),
        }
        frame.extend([0; 4]); // A mask of zeros leaves the payload unchanged.
        frame.extend(payload);
        self.0.get_mut().write_all(&frame)
    }
}

//! Access logs in the common and combined formats of Apache and nginx.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;

use super::collect::{Collector, Columns, Remark, trim};
use super::names;
use super::source::Source;

/// The last seven are the groups of `REQUEST`.
const COLUMNS: [&str; 11] = [
    "time",
    "address",
    "network",
    "user",
    "method",
    "path",
    "status",
    "bytes",
    "referer",
    "agent",
    "forwarded",
];
const FIRST_GROUP: usize = 4;

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#""((?:[^"\\]|\\.)*)""#;
    let request = r#""([^ "\\]*) ?([^ "\\?]*)(?:[^"\\]|\\.)*""#;
    Regex::new(&format!(r"(?-u)^ {request} (\S+) (\S+)(?: {quoted}(?: {quoted}(?: {quoted})?)?)?"))
        .expect("valid")
});

/// `address ident user [time] request`
struct Line<'a> {
    address: &'a [u8],
    user: &'a [u8],
    time: &'a [u8],
    request: &'a [u8],
}

impl<'a> Line<'a> {
    /// `None` unless the address and the time are whole.
    fn split(line: &'a [u8]) -> Option<Self> {
        let line = trim(line);
        let open = brackets(line).next()?;
        let (before, rest) = (&line[..open], &line[open + 1..]);
        let (time, request) = match memchr::memchr(b']', rest) {
            Some(close) => (&rest[..close], &rest[close + 1..]),
            None if rest.len() == "10/Oct/2000:13:55:36 -0700".len() => (rest, &[][..]),
            None => return None,
        };
        // A second bracket is the next line's, written straight after one that was cut short.
        if time.contains(&b'[') || !(is_dated(time) || request.starts_with(b" \"")) {
            return None;
        }
        let words: Vec<_> =
            before.split(|byte| *byte == b' ').filter(|word| !word.is_empty()).collect();
        let [leading @ .., ident, user] = &words[..] else { return None };
        // That is a syslog tag, as before HAProxy's lines, and so the words before it name the server.
        if ident.ends_with(b":") {
            return None;
        }
        let address = client(leading)?;
        let is_host =
            address.iter().all(|byte| byte.is_ascii_alphanumeric() || b".:-_%".contains(byte));
        is_host.then_some(Self { address, user, time, request })
    }

    /// Whether the line was cut short, and the next was written straight after it.
    fn runs_into_the_next(&self) -> bool {
        brackets(self.request).any(|open| is_dated(&self.request[open + 1..]))
    }

    /// An IPv4 address, or the /64 of an IPv6 one, which is the least that one customer has.
    fn network(&self) -> Option<String> {
        Some(match ip(self.address)?.to_canonical() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("{}/64", Ipv6Addr::from(address.to_bits() >> 64 << 64)),
        })
    }
}

/// Where a bracket begins a word.
fn brackets(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'[', text).filter(|open| text[..*open].ends_with(b" "))
}

fn is_dated(text: &[u8]) -> bool {
    matches!(text, [_, _, b'/', _, _, _, b'/', ..] | [_, _, _, _, b'-', _, _, b'-', ..])
}

/// A virtual host or a container's name may come before the client, and proxies after it.
fn client<'a>(words: &[&'a [u8]]) -> Option<&'a [u8]> {
    let client = match *words {
        [client] => client,
        _ => match (first_of_last_chain(words), words) {
            (Some(client), _) | (None, &[client, b"-", ..]) => client,
            (None, &[host, client]) if host.contains(&b':') => client,
            _ => return None,
        },
    };
    // With its port, each connection would be a key.
    let has_port = |text: &&str| text.contains(':') && text.parse::<SocketAddr>().is_ok();
    let with_port =
        str::from_utf8(client).ok().filter(has_port).and_then(|text| text.rsplit_once(':'));
    Some(with_port.map_or(client, |(address, _)| address.trim_matches(['[', ']']).as_bytes()))
}

/// Of "10.0.0.1 nginx: 192.0.2.1, 198.51.100.7", the second address.
fn first_of_last_chain<'a>(words: &[&'a [u8]]) -> Option<&'a [u8]> {
    let last = words.iter().rposition(|word| ip(word).is_some())?;
    let forwarded = words[..last].iter().rev().map_while(|word| word.strip_suffix(b","));
    Some(forwarded.take_while(|word| ip(word).is_some()).last().unwrap_or(words[last]))
}

fn ip(word: &[u8]) -> Option<IpAddr> {
    str::from_utf8(word).ok()?.parse().ok()
}

pub fn is_access_log(lines: &[&[u8]]) -> bool {
    let mut split = lines.iter().filter_map(|line| Line::split(line));
    split.any(|line| ip(line.address).is_some() || line.request.starts_with(b" \""))
}

pub fn read(source: Source, columns: &Columns, log: &mut Collector) -> Result<()> {
    let indexes = columns.names().map(|name| names::find(name, &COLUMNS, "column"));
    let indexes = indexes.collect::<Result<Vec<_>>>()?;
    let needs_network = indexes.iter().any(|index| COLUMNS[*index] == "network");
    let needs_request = indexes.iter().any(|index| *index >= FIRST_GROUP);
    let mut groups = needs_request.then(|| REQUEST.capture_locations());
    source.for_each_line(|number, line| {
        let Some(line) = Line::split(line) else {
            log.remark(Remark::Skipped("without a whole address and time"), number);
            return Ok(());
        };
        if groups
            .as_mut()
            .is_some_and(|groups| REQUEST.captures_read(groups, line.request).is_none())
        {
            log.remark(Remark::Skipped("without a whole request"), number);
            return Ok(());
        }
        if line.runs_into_the_next() {
            log.remark(Remark::Odd("with a second time, as if the next ran into it"), number);
        }
        let network = needs_network.then(|| line.network()).flatten();
        log.record(number, |index| match COLUMNS[indexes[index]] {
            "time" => line.time,
            "address" => line.address,
            "network" => network.as_ref().map_or(line.address, String::as_bytes),
            "user" => line.user,
            _ => {
                let group =
                    groups.as_ref().and_then(|all| all.get(indexes[index] - FIRST_GROUP + 1));
                group.map_or(&[], |(start, end)| &line.request[start..end])
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: &str = "[10/Oct/2026:13:55:36 -0700]";

    fn address(line: &str) -> Option<&str> {
        Line::split(line.as_bytes()).map(|line| str::from_utf8(line.address).unwrap())
    }

    #[test]
    fn the_client_is_found_among_what_servers_put_around_it() {
        for (before, client) in [
            ("192.0.2.1 - -", "192.0.2.1"),
            ("2001:db8::1 - Ann Lee", "2001:db8::1"),
            ("host.example - Ann Lee", "host.example"),
            ("example.com:443 192.0.2.1 - -", "192.0.2.1"),
            ("example.com:443 host.example - -", "host.example"),
            ("192.0.2.1:50312 - -", "192.0.2.1"),
            ("[2001:db8::1]:50312 - -", "2001:db8::1"),
            ("web-1  | 192.0.2.1 - -", "192.0.2.1"),
            ("Oct 10 13:55:36 web nginx[12]: 192.0.2.1 - -", "192.0.2.1"),
            ("Oct 10 13:55:36 10.0.0.1 nginx: 192.0.2.1 - -", "192.0.2.1"),
            ("10.0.0.1 192.0.2.1, 198.51.100.7, 10.0.0.2 - -", "192.0.2.1"),
            ("2001:db8::1, 198.51.100.7 - -", "2001:db8::1"),
        ] {
            assert_eq!(
                address(&format!("{before} {TIME} \"GET /[a] HTTP/1.1\" 200 5")),
                Some(client)
            );
        }
    }

    #[test]
    fn a_cut_line_counts_once_its_time_is_whole() {
        let line = format!("192.0.2.1 - - {TIME} \"GET / HTTP/1.1\" 200 5");
        for cut in 0..line.len() {
            assert_eq!(address(&line[..cut]).is_some(), cut >= line.find(']').unwrap(), "{cut}");
        }
        assert_eq!(address(&format!("192.0.2.1 - - [10/Oc{line}")), None);
        assert_eq!(address("2026/10/10 13:55:36 [error] 7#7: no such file"), None);
        let haproxy = format!("Oct 10 13:55:36 10.0.0.1 haproxy[7]: 192.0.2.1:50312 {TIME} web");
        assert_eq!(address(&haproxy), None);
    }
}

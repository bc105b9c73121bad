//! The entries of a message's folders that are not sent. The list is short enough to fit in any
//! result.

use recado_text::{printable_line, secrets};
use serde::{Deserialize, Serialize};

/// The most bytes of one path. A longer path keeps its end.
const PATH_BYTES: usize = 200;

/// The entries that were not sent: secrets, and links that lead out of their folder. It serialises
/// as fields of a tool's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeftOut {
    /// Where they would have been in the received folder, shallowest first.
    #[serde(rename = "left_out", skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// How many more there are.
    #[serde(rename = "more_left_out", skip_serializing_if = "is_zero")]
    pub more: u32,
}

impl LeftOut {
    /// The most bytes that a `LeftOut` takes as JSON.
    pub const BYTES: usize = 800;

    /// Whether nothing is left out.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Adds an entry. When the list is full, the deepest entries are only counted.
    pub fn add(&mut self, path: &[u8]) {
        /// The bytes that the two field names and the count take.
        const OVERHEAD_BYTES: usize = 50;
        let is_outranked = |last: &String| rank(last.as_bytes()) <= rank(path);
        if self.more > 0 && self.paths.last().is_some_and(is_outranked) {
            self.more += 1;
            return;
        }
        let path = printable_line(&secrets::mask(&String::from_utf8_lossy(path))).to_string();
        let path = match path.ceil_char_boundary(path.len().saturating_sub(PATH_BYTES)) {
            0 => path,
            start => format!("…{}", &path[start..]),
        };
        self.paths.push(path);
        self.paths.sort_by_cached_key(|it| (rank(it.as_bytes()), it.clone()));
        let bytes = |path: &String| path.len() + path.matches(['"', '\\']).count() + r#""","#.len();
        while OVERHEAD_BYTES + self.paths.iter().map(bytes).sum::<usize>() > Self::BYTES {
            self.paths.pop();
            self.more += 1;
        }
    }
}

/// The sort key: shallow paths first, and paths that have to be cut short last.
fn rank(path: &[u8]) -> (bool, usize) {
    (path.len() > PATH_BYTES, path.iter().filter(|byte| **byte == b'/').count())
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_or_long_paths_stay_within_the_size_limit_and_the_shallowest_is_named() {
        let mut left_out = LeftOut::default();
        left_out.add(&[b'"'; 5000]);
        (0..500).for_each(|n| left_out.add(format!("web/deps/\u{1b}\"{n}/key").as_bytes()));
        left_out.add(b"web/.env");

        assert_eq!(left_out.paths[0], "web/.env");
        assert_eq!(left_out.paths.len() + left_out.more as usize, 502);
        assert!(serde_json::to_string(&left_out).unwrap().len() <= LeftOut::BYTES);
    }
}

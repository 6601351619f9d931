//! What is put before a model, in no server's format.

use crate::content::{Block, DeliveryId, Generation};
use crate::sandbox::Tool;

/// A cautious guess, right for code and for most scripts. English is nearer four.
pub const BYTES_PER_TOKEN: usize = 3;
const MESSAGE_BYTES: usize = 16;
const IMAGE_BYTES: usize = 1000 * BYTES_PER_TOKEN;

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    /// With the row that it came from.
    Media(DeliveryId, Block),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    /// History may be cut only before one that opens a turn.
    User { pieces: Vec<Piece>, opens_turn: bool },
    /// There is one result for each call.
    Assistant { generation: Generation, results: Vec<String> },
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub said: Vec<Said>,
    pub tools: &'a [&'a Tool],
    /// What the user typed, if this answers a user.
    pub typed: Option<&'a str>,
}

impl Said {
    fn opens_turn(&self) -> bool {
        matches!(self, Self::User { opens_turn: true, .. })
    }

    fn bytes(&self) -> usize {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.len(),
            Piece::Media(_, Block::Image(_)) => IMAGE_BYTES,
            Piece::Media(..) => 128,
        };
        MESSAGE_BYTES
            + match self {
                Self::User { pieces, .. } => pieces.iter().map(piece).sum(),
                Self::Assistant { generation, results } => {
                    let calls =
                        generation.calls.iter().map(|call| call.name.len() + call.arguments.len() + 2 * MESSAGE_BYTES);
                    let reasoning = generation.reasoning.values().filter_map(|text| text.as_str()).map(str::len);
                    generation.text.len() + calls.chain(reasoning).chain(results.iter().map(String::len)).sum::<usize>()
                }
            }
    }
}

impl Prompt<'_> {
    pub fn bytes(&self) -> usize {
        self.said.iter().map(Said::bytes).sum()
    }

    /// Where the turn that is being answered starts.
    pub fn current_turn(&self) -> usize {
        self.said.iter().rposition(Said::opens_turn).unwrap_or(0)
    }

    /// Where what the model has not yet answered starts.
    pub fn unanswered(&self) -> usize {
        let generated =
            |said: &Said| matches!(said, Said::Assistant { generation, .. } if !generation.server.is_empty());
        self.said[..self.current_turn()].iter().rposition(generated).map_or(0, |last| last + 1)
    }

    /// Drops whole turns, oldest first, until the rest fits or only the current one is left. Says whether it dropped any.
    pub fn trim(&mut self, budget: usize) -> bool {
        let (mut size, mut start) = (self.bytes(), 0);
        for (index, said) in self.said.iter().enumerate().take(self.current_turn() + 1) {
            if index == 0 || said.opens_turn() {
                start = index;
                if size <= budget {
                    break;
                }
            }
            size -= said.bytes();
        }
        self.said.drain(..start);
        start > 0
    }
}
